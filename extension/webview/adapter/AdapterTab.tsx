import "./AdapterTab.css";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Await, Button, Facts, Grid, host, Legend, useRequest } from "../shared";
import { Convert } from "./Convert";

function Tags({ uri }: { uri: string }) {
  return (
    <Await answer={useRequest("adapter/tags", { uri })}>
      {({ commonest, text }) => (
        <ul class="tags toolbar" aria-label="Training tags">
          <li>
            <Button primary icon="copy" onClick={() => host("copy", text)}>
              Copy all
            </Button>
          </li>
          {commonest.map(([tag, count]) => (
            <li key={tag}>
              <Button title="Copy this tag" onClick={() => host("copy", tag)}>
                {tag} <span class="badge">{count}</span>
              </Button>
            </li>
          ))}
        </ul>
      )}
    </Await>
  );
}

/** Its content is asked for, and enters the page, only once it is opened. */
function Folded({ title, children }: { title: string; children: ComponentChildren }) {
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {open && children}
    </details>
  );
}

export function AdapterTab({ uri }: { uri: string }) {
  return (
    <Await answer={useRequest("adapter/view", { uri })}>
      {({ grids, legend, training, sensitive, has_tags, conversions }) => (
        <div class="adapter stack">
          <div class="split">
            {training.length > 0 && <Facts facts={training} />}
            <div class="stack">
              {Object.keys(conversions).length > 0 && <Convert uri={uri} suggestions={conversions} />}
              {has_tags && (
                <Folded title="Commonest training tags">
                  <Tags uri={uri} />
                </Folded>
              )}
              {sensitive.length > 0 && (
                <Folded title="Names, paths and captions">
                  <Facts facts={sensitive} />
                </Folded>
              )}
            </div>
          </div>
          <Legend legend={legend} />
          <div class="stacks">
            {grids.map(({ title, grid }) => (
              <section key={title}>
                <h2>{title}</h2>
                <Grid label={`Ranks of ${title}`} grid={grid} />
              </section>
            ))}
          </div>
        </div>
      )}
    </Await>
  );
}
