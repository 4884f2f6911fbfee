import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { HeatMap as HeatMapRecord } from "../../protocol";
import { Legend } from "../shared";

type Place = { row: number; column: number };

const within = (index: number, length: number) => Math.max(0, Math.min(Math.floor(index), length - 1));

/** `onZoom` gets the slice of the cell that is clicked or entered. */
export function HeatMap(props: { map: HeatMapRecord; onZoom(slice: string): void; children?: ComponentChildren }) {
  const { map, onZoom, children } = props;
  const [height, width] = [map.rows.length, map.columns.length];
  const canvas = useRef<HTMLCanvasElement>(null);
  const [pointed, setPointed] = useState<Place>();
  // The keys start from the cell that is most worth a look.
  const { row, column } = pointed ?? map.rings[0] ?? { row: 0, column: 0 };

  useLayoutEffect(() => {
    const bytes = Uint8ClampedArray.from(atob(map.pixels), (character) => character.charCodeAt(0));
    canvas.current?.getContext("2d")?.putImageData(new ImageData(bytes, width), 0, 0);
    setPointed(undefined);
  }, [map]);

  const items = map.slice.map((item, axis) =>
    axis === map.down ? map.rows[row] : axis === map.across ? map.columns[column] : item,
  );
  const slice = `[${items.join(", ")}]`;
  const go = (y: number, x: number) => setPointed({ row: within(y, height), column: within(x, width) });
  const point = (event: MouseEvent) => {
    const box = (event.currentTarget as Element).getBoundingClientRect();
    go(((event.clientY - box.top) / box.height) * height, ((event.clientX - box.left) / box.width) * width);
  };
  const press = (event: KeyboardEvent) => {
    if (event.key === "Enter") onZoom(slice);
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    go(row + step[0], column + step[1]);
  };
  const centre = (at: Place) => ({
    top: `${((at.row + 0.5) / height) * 100}%`,
    left: `${((at.column + 0.5) / width) * 100}%`,
  });

  return (
    <figure class="heat-map stack">
      <figcaption>{map.caption}</figcaption>
      {children}
      <div
        class="area"
        role="application"
        aria-label={map.caption}
        // biome-ignore lint/a11y: the arrow keys walk the cells.
        tabIndex={0}
        style={{ height: `${Math.min(Math.max(height * 12, 32), 256)}px` }}
        onMouseMove={point}
        onClick={() => onZoom(slice)}
        onKeyDown={press}
      >
        <canvas ref={canvas} width={width} height={height} />
        {map.rings.map((ring) => (
          <i key={`${ring.row} ${ring.column}`} class="ring" title={ring.label} style={centre(ring)} />
        ))}
        <i class="cursor" style={centre({ row, column })} />
      </div>
      <Legend legend={map.legend} />
      <div class="tip" role="status">
        {slice}: {map.values[row * width + column]}
      </div>
    </figure>
  );
}
