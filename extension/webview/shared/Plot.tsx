import "./Plot.css";
import { useState } from "preact/hooks";
import type { Plot as PlotRecord, Point } from "../../protocol";
import { walkable, within } from "./keyboard";

/** After Okabe and Ito's, which color-blind readers can tell apart, on a light or a dark ground. */
const COLORS = [
  "var(--vscode-charts-blue)",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "var(--vscode-foreground)",
  "#d55e00",
  "#888888",
];
const percent = (fraction: number) => `${fraction * 100}%`;
const color = (index: number) => COLORS[index % COLORS.length];
/** A NaN is marked at the top, which is not its value. */
const line = (points: Point[]) =>
  points
    .filter(({ tone }) => tone !== "error")
    .map(({ x, y }) => `${x},${1 - y}`)
    .join(" ");

/** A histogram, bars or lines. `onSelect` gets the `key` of the point that is clicked or entered. */
export function Plot({ plot, onSelect }: { plot: PlotRecord; onSelect?(key: string): void }) {
  const [index, setIndex] = useState(-1);
  const points = plot.series.flatMap((series) => series.points);
  const current: Point | undefined = points[index];
  const width = plot.bar_width;

  const point = (event: MouseEvent) => {
    const box = (event.currentTarget as Element).getBoundingClientRect();
    const distances = points.map(({ x, y }) =>
      Math.hypot(box.left + x * box.width - event.clientX, width ? 0 : box.bottom - y * box.height - event.clientY),
    );
    setIndex(distances.reduce((best, distance, at) => (distance < distances[best] ? at : best), 0));
  };
  const choose = () => current && onSelect?.(current.key);
  // Up and down go from line to line.
  const stride = plot.series.length > 1 ? plot.series[0].points.length : 1;
  const move = (down: number, across: number) => setIndex(within(index + down * stride + across, points.length));
  const mark = (at: Point) => {
    const shared = { class: `${at.tone ?? ""} ${at === current ? "current" : ""}` };
    return width ? (
      <rect
        x={percent(at.x - width / 2)}
        y={percent(1 - at.y)}
        width={percent(width)}
        height={percent(at.y)}
        {...shared}
      />
    ) : (
      <circle cx={percent(at.x)} cy={percent(1 - at.y)} {...shared} />
    );
  };

  return (
    <figure class="plot">
      <figcaption>{plot.title}</figcaption>
      {/* biome-ignore lint/a11y: `walkable` gives it a role and keys. */}
      <div class="area" {...walkable(plot.title, move, choose)} onMouseMove={point} onClick={choose}>
        <svg aria-hidden="true">
          {plot.y_ticks.map(({ at, text }) => (
            <g key={at} class="y">
              <line x2="100%" y1={percent(1 - at)} y2={percent(1 - at)} />
              <text x={-6} y={percent(1 - at)}>
                {text}
              </text>
            </g>
          ))}
          {plot.x_ticks.map(({ at, text }) => (
            <text key={at} x={percent(at)} y="100%" dy={14}>
              {text}
            </text>
          ))}
          {plot.series.map((series, number) => (
            <g key={series.name} class="series" style={{ color: color(number) }}>
              {!width && (
                <svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
                  <polyline points={line(series.points)} />
                </svg>
              )}
              {series.points.map(mark)}
            </g>
          ))}
        </svg>
      </div>
      {plot.series.length > 1 && (
        <div class="legend toolbar">
          {plot.series.map(({ name }, number) => (
            <span key={name}>
              <i style={{ background: color(number) }} /> {name}
            </span>
          ))}
        </div>
      )}
      <div class="tip" role="status">
        {current?.tip}
      </div>
    </figure>
  );
}
