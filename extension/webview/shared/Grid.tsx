import "./Grid.css";
import { useState } from "preact/hooks";
import type { Cell, Grid as GridRecord } from "../../protocol";

/** The cell's colour, with black or white text, whichever is easier to read on it. */
function paint({ colour }: Cell) {
  return colour ? { background: colour, color: `lch(from ${colour} calc((55 - l) * 1000) 0 0)` } : undefined;
}

export function Legend({ legend }: { legend: readonly Cell[] }) {
  return (
    <div class="legend toolbar">
      {legend.map((entry) => (
        <span key={entry.text}>
          <i class={entry.tone} style={paint(entry)} /> {entry.text}
        </span>
      ))}
    </div>
  );
}

/** Labelled, coloured cells. `onSelect` gets the `key` of the one that is clicked or entered. */
export function Grid({ label, grid, onSelect }: { label: string; grid: GridRecord; onSelect?(key: string): void }) {
  const [[y, x], setPlace] = useState([-1, -1]);
  const choose = (cell?: Cell | null) => cell?.key !== undefined && onSelect?.(cell.key);
  const press = (event: KeyboardEvent) => {
    if (event.key === "Enter") choose(grid.cells[y]?.[x]);
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    const row = Math.max(0, Math.min(y + step[0], grid.rows.length - 1));
    const column = Math.max(0, Math.min(x + step[1], grid.columns.length - 1));
    setPlace([row, column]);
    const table = event.currentTarget as HTMLTableElement;
    table.rows[row + 1]?.cells[column + 1]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  };
  return (
    <div class="grid stack">
      {grid.legend.length > 0 && <Legend legend={grid.legend} />}
      <div class="cells">
        {/* biome-ignore lint/a11y: a table that takes the arrow keys is a grid. */}
        <table role="grid" aria-label={label} tabIndex={0} onKeyDown={press}>
          <thead>
            <tr>
              <td />
              {grid.columns.map((title) => (
                <th key={title} scope="col">
                  {title}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {grid.cells.map((cells, row) => (
              <tr key={grid.rows[row]}>
                <th scope="row">{grid.rows[row]}</th>
                {cells.map((cell, column) => (
                  // biome-ignore lint/a11y: the grid as a whole takes the keys.
                  <td
                    key={grid.columns[column]}
                    class={cell?.tone}
                    style={cell ? paint(cell) : undefined}
                    aria-selected={row === y && column === x}
                    onMouseEnter={() => setPlace([row, column])}
                    onClick={() => choose(cell)}
                  >
                    {cell?.text}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <div class="tip" role="status">
        {grid.cells[y]?.[x]?.tip}
      </div>
    </div>
  );
}
