import "./values.css";
import type { LayerGrids as Grids } from "../../protocol";
import { Grid, Legend } from "../shared";

interface Props {
  grids: Grids;
  /** What the colors measure. */
  scale: string;
  /** What the text in the cells means. */
  marks: string;
  onSelect?(key: string): void;
}

export function LayerGrids({ grids: { sections, legend, partial }, scale, marks, onSelect }: Props) {
  return (
    <div class="layer-grids stack">
      <div class="toolbar spaced">
        {legend.length > 0 && [<span key="scale">{scale}</span>, <Legend key="legend" legend={legend} />]}
        <span class="muted">{marks}</span>
      </div>
      {sections.map(({ title, grid }) => (
        <section key={title}>
          <h2>{title}</h2>
          <Grid label={`${scale} ${title}`} grid={grid} onSelect={onSelect} />
        </section>
      ))}
      {partial && <p class="muted">There is no room for every module here. The largest are shown.</p>}
    </div>
  );
}
