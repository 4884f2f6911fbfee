import "./Tree.css";
import type { ComponentChildren } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import type { Method, Params } from "../../messages";
import type { Row, TreePage, TreeQuery } from "../../protocol";
import { host, useKept } from "./bridge";
import { Button, Icon, TextInput } from "./controls";
import { type Answer, useRequest } from "./jobs";
import { within } from "./keyboard";
import { Await } from "./status";
import { TreeRow } from "./TreeRow";

const ROW_HEIGHT = 22;
/** Rows come three stretches at a time, so that the next is there before it is scrolled to. */
const STRETCH = 100;

type TreeMethod = { [M in Method]: Params<M> extends { query: TreeQuery } ? M : never }[Method];

interface Props<M extends TreeMethod> {
  label: string;
  /** The request that gives a page of rows, as in `useRequest`. The tree adds the `query`. */
  method: M;
  params: Omit<Params<M>, "query">;
  /** The first column's title. */
  heading?: string;
  placeholder?: string;
  /** For a plain list, which has nothing to fold. */
  flat?: boolean;
  /** Gets the leaf that is clicked or entered. */
  onSelect?(row: Row): void;
  /** More controls for the toolbar. */
  children?: ComponentChildren;
}

/** Rows that the server pages, filters and sorts. Only those on screen are in the page. */
export function Tree<M extends TreeMethod>(props: Props<M>) {
  const { label, method, params, heading = "Key", placeholder, flat, onSelect, children } = props;
  const id = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const initial = { filter: "", fold: true, opened: {}, descending: false };
  const [view, setView] = useKept<Omit<TreeQuery, "start" | "count">>(`tree ${label}`, initial);
  const [top, setTop] = useState(0);
  const [cursor, setCursor] = useState(-1);
  const query = { ...view, start: Math.max(0, Math.round(top / STRETCH) - 1) * STRETCH, count: 3 * STRETCH };
  const answer = useRequest(method, { ...params, query } as Params<M>) as Answer<TreePage>;
  const { headings = [], rows = [], start = 0, total = 0, note = "" } = answer.value ?? {};
  const current: Row | undefined = rows[cursor - start];

  useEffect(() => {
    const find = ({ key, ctrlKey, metaKey }: KeyboardEvent) =>
      key === "f" && (ctrlKey || metaKey) && scroller.current?.parentElement?.querySelector("input")?.select();
    window.addEventListener("keydown", find);
    return () => window.removeEventListener("keydown", find);
  }, []);
  const leaveFilter = (event: KeyboardEvent) => {
    if (event.key !== "ArrowDown") return;
    event.preventDefault(); // Or the tree would scroll.
    scroller.current?.focus();
    setCursor(Math.max(cursor, 0));
  };

  const rearrange = (change: Partial<TreeQuery>) => {
    setView({ ...view, opened: {}, open_all: undefined, ...change });
    setCursor(-1);
    scroller.current?.scrollTo({ top: 0 });
  };
  const sortBy = (sort: string) =>
    rearrange(
      view.sort !== sort ? { sort, descending: true } : view.descending ? { descending: false } : { sort: undefined },
    );
  const choose = (row: Row) =>
    row.open === undefined ? onSelect?.(row) : setView({ ...view, opened: { ...view.opened, [row.id]: !row.open } });

  const press = (event: KeyboardEvent) => {
    const box = scroller.current;
    if (!box || event.target !== box) return;
    const screen = Math.floor(box.clientHeight / ROW_HEIGHT) - 1;
    const go = (wanted: number) => {
      const index = within(wanted, total);
      box.scrollTop = Math.min(
        index * ROW_HEIGHT,
        Math.max(box.scrollTop, (index + 2) * ROW_HEIGHT - box.clientHeight),
      );
      setCursor(index);
    };
    const parent = () => rows.findLastIndex((row, at) => start + at < cursor && row.depth < (current?.depth ?? 0));
    const actions: Record<string, () => unknown> = {
      ArrowDown: () => go(cursor + 1),
      ArrowUp: () => go(cursor - 1),
      PageDown: () => go(cursor + screen),
      PageUp: () => go(cursor - screen),
      Home: () => go(0),
      End: () => go(total),
      ArrowRight: () => (current?.open === false ? choose(current) : current?.open && go(cursor + 1)),
      ArrowLeft: () => (current?.open ? choose(current) : current?.depth && go(start + Math.max(parent(), 0))),
      Enter: () => current && choose(current),
      " ": () => current && choose(current),
      "Ctrl+c": () => current && host("copy", current.key),
    };
    // Any other chord is the workbench's.
    const action = !event.altKey && actions[event.ctrlKey || event.metaKey ? `Ctrl+${event.key}` : event.key];
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  };

  // In a narrow panel a long column gives way, so that those after it stay in sight.
  const widths = headings.map(({ width }) => `minmax(${Math.min(width + 2, 12)}ch, ${width + 2}ch)`);
  const gridTemplateColumns = `minmax(min(${view.sort ? 38 : 28}ch, 30vw), 72ch) ${widths.join(" ")}`;
  const first = Math.max(top - 20, start);
  return (
    <div class="tree stack fill">
      <div class="toolbar">
        <TextInput
          label={`Filter ${label}`}
          placeholder={placeholder ?? "Filter by words or globs"}
          value={view.filter}
          onChange={(filter) => rearrange({ filter })}
          onKeyDown={leaveFilter}
        />
        {!flat && (
          <>
            <Button
              icon="layers"
              title="Fold repeated blocks"
              pressed={view.fold}
              onClick={() => rearrange({ fold: !view.fold })}
            />
            <Button icon="expand-all" title="Expand all" onClick={() => rearrange({ open_all: true })} />
            <Button icon="collapse-all" title="Collapse all" onClick={() => rearrange({ open_all: false })} />
          </>
        )}
        <Button
          icon="copy"
          title={`Copy ${heading.toLowerCase()}`}
          disabled={!current}
          onClick={() => current && host("copy", current.key)}
        />
        {children}
        <span class="muted" role="status">
          {note}
        </span>
      </div>
      <Await answer={answer} />
      <div
        ref={scroller}
        role="treegrid"
        tabIndex={0}
        aria-label={label}
        aria-rowcount={total + 1}
        aria-activedescendant={current && `${id}-${cursor}`}
        onScroll={(event) => setTop(Math.floor(event.currentTarget.scrollTop / ROW_HEIGHT))}
        onKeyDown={press}
      >
        <div
          style={{
            height: `${(total + 1) * ROW_HEIGHT}px`,
            "--columns": gridTemplateColumns,
            "--row": `${ROW_HEIGHT}px`,
          }}
        >
          <div role="row" class="headings" tabIndex={-1}>
            <span role="columnheader" tabIndex={-1}>
              {heading}
            </span>
            {headings.map(({ title, numeric, sortable }) => (
              <span key={title} role="columnheader" tabIndex={-1} class={numeric ? "numeric" : ""}>
                <button type="button" disabled={!sortable} onClick={() => sortBy(title)}>
                  {view.sort === title && <Icon name={view.descending ? "arrow-down" : "arrow-up"} />}
                  {title}
                </button>
              </span>
            ))}
          </div>
          <div style={{ height: `${first * ROW_HEIGHT}px` }} />
          {rows.slice(first - start, first - start + 40 + window.innerHeight / ROW_HEIGHT).map((row, at) => (
            <TreeRow
              key={row.id}
              row={row}
              headings={headings}
              id={`${id}-${first + at}`}
              aria-rowindex={first + at + 2}
              aria-selected={first + at === cursor}
              onClick={() => {
                setCursor(first + at);
                choose(row);
              }}
            />
          ))}
        </div>
      </div>
    </div>
  );
}
