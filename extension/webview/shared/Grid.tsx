import "./Grid.css";
import { useRef, useState } from "preact/hooks";
import type { Cell, Grid as GridRecord } from "../../protocol";
import { walkable, within } from "./keyboard";

/** The cell's color, with black or white text, whichever is easier to read on it. */
function paint({ color }: Cell) {
  return color ? { background: color, color: `lch(from ${color} calc((55 - l) * 1000) 0 0)` } : undefined;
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

/** Labeled, colored cells. `onSelect` gets the `key` of the one that is clicked or entered. */
export function Grid({ label, grid, onSelect }: { label: string; grid: GridRecord; onSelect?(key: string): void }) {
  const [[y, x], setPlace] = useState([-1, -1]);
  const choose = (cell?: Cell | null) => cell?.key !== undefined && onSelect?.(cell.key);
  const table = useRef<HTMLTableElement>(null);
  const move = (down: number, across: number) => {
    const [row, column] = [within(y + down, grid.rows.length), within(x + across, grid.columns.length)];
    setPlace([row, column]);
    table.current?.rows[row + 1]?.cells[column + 1]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  };
  return (
    <div class="grid stack">
      {grid.legend.length > 0 && <Legend legend={grid.legend} />}
      <div class="cells">
        {/* biome-ignore lint/a11y: a table that takes the arrow keys is a grid. */}
        <table ref={table} {...walkable(label, move, () => choose(grid.cells[y]?.[x]))} role="grid">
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
