// biome-ignore-all lint/a11y: the tree as a whole takes the focus and the keys.
import type { HTMLAttributes } from "preact";
import type { Heading, Row } from "../../protocol";
import { Icon } from "./controls";

const TONE_ICONS: Record<string, string> = { good: "check", warning: "warning", error: "error" };

interface Props extends Pick<HTMLAttributes<HTMLDivElement>, "id" | "onClick"> {
  row: Row;
  headings: readonly Heading[];
}

export function TreeRow({ row, headings, ...rest }: Props) {
  const isLeaf = row.open === undefined;
  const icon = isLeaf ? (TONE_ICONS[row.tone ?? ""] ?? "blank") : row.open ? "chevron-down" : "chevron-right";
  return (
    <div role="row" class={row.tone} aria-level={row.depth + 1} aria-expanded={row.open} {...rest}>
      <span role="gridcell" class="label" title={row.key} style={{ paddingLeft: `${row.depth * 12}px` }}>
        <Icon name={icon} />
        <span class="name">
          <bdi dir="ltr">{row.label}</bdi>
        </span>
        {row.repeats && <span class={isLeaf ? "muted" : "badge"}>{row.repeats}</span>}
      </span>
      {headings.map(({ title, numeric }, column) => (
        <span key={title} role="gridcell" title={row.cells[column]} class={numeric ? "numeric" : ""}>
          {row.cells[column]}
        </span>
      ))}
    </div>
  );
}
