import "./Tokens.css";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Strip } from "../../protocol";
import { Button, Icon, Select, Sentence, within } from "../shared";
import { type Fate, TokenTip } from "./TokenTip";

const LOOKS = ["Text", "Text and ids", "Raw tokens"] as const;
export type Look = (typeof LOOKS)[number];

const WHITE_SPACE: Record<string, string> = { " ": "space", "\t": "tab", "\n": "newline", "\r": "return" };
const HUES = [210, 35, 145, 285, 0];
const tint = (index: number) => `hsl(${HUES[index % HUES.length]} 75% 55% / var(--strength))`;

export function LookSelect(props: { value: Look; onChange(look: Look): void }) {
  return <Select label="Show tokens as" options={LOOKS} {...props} />;
}

interface Props {
  strip: Strip;
  look: Look;
  onTurn(start: number): void;
  /** The token to point out. */
  marked?: number;
  /** What training does with each run, for a data set's row. */
  fates?: Fate[];
  /** More controls for the toolbar. */
  children?: ComponentChildren;
}

/** Counts, and a page of colored tokens. */
export function Tokens({ strip, look, onTurn, marked, fates, children }: Props) {
  const { start, page, total, counts, notes } = strip;
  const end = Math.min(start + page, total);
  return (
    <div class="stack">
      <div class="toolbar token-counts">
        <span role="status">
          <b>{counts[0]}</b> <span class="muted">· {counts.slice(1).join(" · ")}</span>
        </span>
        {total > page && (
          <span class="toolbar">
            <Button icon="chevron-left" title="Previous page" disabled={!start} onClick={() => onTurn(start - page)} />
            {start.toLocaleString("en")}–{(end - 1).toLocaleString("en")}
            <Button icon="chevron-right" title="Next page" disabled={end === total} onClick={() => onTurn(end)} />
          </span>
        )}
        <span class="toolbar">{children}</span>
      </div>
      {notes.map((note) => (
        <p key={note} class="muted token-note">
          <Icon name="info" />
          <Sentence text={note} />
        </p>
      ))}
      <Runs strip={strip} look={look} marked={marked} fates={fates} />
      {look !== "Text and ids" && total > 0 && <p class="token-ids mono muted">[{strip.ids.join(", ")}]</p>}
    </div>
  );
}

function Runs({ strip, look, marked = -1, fates }: Pick<Props, "strip" | "look" | "marked" | "fates">) {
  const { runs, start } = strip;
  const box = useRef<HTMLDivElement>(null);
  const [at, setAt] = useState(-1);
  const drawn = useMemo(
    () => runs.map((_, index) => draw(strip, index, look, marked - start, fates?.[index])),
    [strip, look, marked, fates],
  );
  const element = (index: number) => box.current?.querySelector<HTMLElement>(`[data-at="${index}"]`);
  useLayoutEffect(() => {
    const mark = box.current?.querySelector<HTMLElement>(".marked");
    box.current?.scrollTo({ top: mark ? mark.offsetTop - box.current.clientHeight / 2 : 0 });
  }, [marked, start]);

  const press = (event: KeyboardEvent) => {
    const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: runs.length }[event.key];
    if (event.key === "Escape") setAt(-1);
    if (next === undefined) return;
    event.preventDefault();
    const index = within(next, runs.length);
    element(index)?.scrollIntoView({ block: "nearest" });
    setAt(index);
  };
  const point = ({ target }: MouseEvent) =>
    setAt(Number((target as Element).closest<HTMLElement>("[data-at]")?.dataset.at ?? -1));
  const place = runs[at] && element(at)?.getClientRects()[0];
  return (
    <div
      ref={box}
      class={`tokens ${fates ? "fated" : ""} ${look === "Text and ids" ? "labeled" : ""}`}
      role="application"
      aria-label="Tokens. The arrow keys walk them."
      // biome-ignore lint/a11y: as its label says.
      tabIndex={0}
      onKeyDown={press}
      onMouseMove={point}
      onMouseLeave={() => setAt(-1)}
      onBlur={() => setAt(-1)}
    >
      {drawn}
      <div role="status">{place && <TokenTip strip={strip} run={runs[at]} fate={fates?.[at]} place={place} />}</div>
    </div>
  );
}

function draw(strip: Strip, at: number, look: Look, marked: number, fate?: Fate) {
  const { text, index, count, kind, trained } = strip.runs[at];
  const [ids, raws] = [strip.ids.slice(index, index + count), strip.raws.slice(index, index + count)];
  const holdsMark = marked >= index && marked < index + ids.length;
  const stops = ids.map((_, part) => `${tint(index + part)} 0 ${((part + 1) * 100) / ids.length}%`);
  const classes = ["token", kind, fate, trained && "trained", holdsMark && "marked", ids.length > 1 && "pieces"];
  const raw = look === "Raw tokens" && ids.length > 0;
  return [
    <span
      key={at}
      class={classes.filter(Boolean).join(" ")}
      style={
        kind === "plain" && (fate ?? "loss") === "loss"
          ? { backgroundImage: `linear-gradient(to right, ${stops})` }
          : undefined
      }
      data-at={at}
      data-ids={ids.join(" ")}
      data-count={ids.length}
    >
      <span>{raw ? raws.join(" ") : text.split(/([ \t\r\n])/).map(visible)}</span>
    </span>,
    (look === "Text" ? text.endsWith("\n") : text.includes("\n")) && <br key={`${at}.`} />,
  ];
}

/**
 * The character itself stays in the page, so that a selection copies the real text. A last line end
 * follows the token instead: inside it, it would leave a sliver of the token on the next line.
 */
function visible(part: string, at: number, parts: string[]) {
  if (!Object.hasOwn(WHITE_SPACE, part)) return part;
  const endsToken = part === "\n" && at === parts.length - 2 && !parts[at + 1];
  return <span class={WHITE_SPACE[part]}>{!endsToken && part}</span>;
}
