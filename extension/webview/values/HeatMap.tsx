import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { HeatMap as HeatMapRecord } from "../../protocol";
import { Legend, walkable, within } from "../shared";

type Place = { row: number; column: number };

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
  const move = (down: number, across: number) => go(row + down, column + across);
  const center = (at: Place) => ({
    top: `${((at.row + 0.5) / height) * 100}%`,
    left: `${((at.column + 0.5) / width) * 100}%`,
  });

  return (
    <figure class="heat-map stack">
      <figcaption>{map.caption}</figcaption>
      {children}
      {/* biome-ignore lint/a11y: `walkable` gives it a role and keys. */}
      <div
        class="area"
        {...walkable(map.caption, move, () => onZoom(slice))}
        style={{ height: `${Math.min(Math.max(height * 12, 32), 256)}px` }}
        onMouseMove={point}
        onClick={() => onZoom(slice)}
      >
        <canvas ref={canvas} width={width} height={height} />
        {map.rings.map((ring) => (
          <i key={`${ring.row} ${ring.column}`} class="ring" title={ring.label} style={center(ring)} />
        ))}
        <i class="cursor" style={center({ row, column })} />
      </div>
      <Legend legend={map.legend} />
      <div class="tip" role="status">
        {slice}: {map.values[row * width + column]}
      </div>
    </figure>
  );
}
