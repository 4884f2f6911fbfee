import "./collection.css";
import { useState } from "preact/hooks";
import type { CollectionView } from "../../protocol";
import { Await, Button, host, Icon, Plot, Sentence, useRequest } from "../shared";

const open = (uri: string) => host("command", "weightlint.inspect", uri);
const compare = (pair: string[]) => host("command", "weightlint.compare", undefined, pair);

/** A run's checkpoints, or a folder of any models. */
export function Collection({ uri }: { uri: string }) {
  const answer = useRequest("collection/overview", { uri });
  const drift = useRequest("collection/drift", answer.value ? { uri } : undefined);
  return (
    <Await answer={answer}>
      {(view) => {
        const placeOf = (name: string) => view.rows.findIndex(({ cells }) => cells[0] === name);
        const compareWithEarlier = (name: string) => {
          const place = placeOf(name);
          if (place > 0) compare([view.rows[place - 1].uri, view.rows[place].uri]);
        };
        return (
          <div class="collection stack">
            <p>
              <Sentence text={view.headline} />
            </p>
            <p role="status">
              <strong>
                <Sentence text={view.health} />
              </strong>
            </p>
            <div class="plots">
              {view.loss && <Plot plot={view.loss} onSelect={(name) => open(view.rows[placeOf(name)].uri)} />}
              {drift.value && <Plot plot={drift.value} onSelect={compareWithEarlier} />}
            </div>
            <Table {...view} />
          </div>
        );
      }}
    </Await>
  );
}

function Table({ titles, numeric, rows }: CollectionView) {
  const [ticked, setTicked] = useState<string[]>([]);
  const pair = rows.map(({ uri }) => uri).filter((uri) => ticked.includes(uri));
  const toggle = (uri: string) =>
    setTicked(ticked.includes(uri) ? ticked.filter((other) => other !== uri) : [...ticked.slice(-1), uri]);
  const look = (column: number) => (numeric[column] ? "numeric" : undefined);
  return (
    <>
      <div class="toolbar">
        <Button disabled={pair.length !== 2} onClick={() => compare(pair)}>
          Compare Two
        </Button>
        {pair.length !== 2 && <span class="muted">Tick two rows to compare them.</span>}
      </div>
      <table aria-label="Models">
        <thead>
          <tr>
            <td />
            {titles.map((title, column) => (
              <th key={title} scope="col" class={look(column)}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(({ uri, cells: [name, ...cells], tip, tone }) => (
            <tr key={uri} title={tip}>
              <td>
                <input type="checkbox" aria-label={name} checked={ticked.includes(uri)} onChange={() => toggle(uri)} />
              </td>
              <th scope="row">
                <button type="button" onClick={() => open(uri)}>
                  {name}
                </button>
              </th>
              {cells.map((cell, column) => {
                const health = column === cells.length - 1 ? tone : undefined;
                return (
                  <td key={titles[column + 1]} class={health ?? look(column + 1)}>
                    {health && <Icon name={health} />} {cell}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}
