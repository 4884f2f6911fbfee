import "./DatasetTab.css";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { Chat, DatasetView, RowChoice, TrainingChoices } from "../../protocol";
import {
  Await,
  Button,
  Figures,
  Findings,
  host,
  Icon,
  Plot,
  Sentence,
  useKept,
  useRequest,
  useRevision,
} from "../shared";
import { ColumnPicker } from "./ColumnPicker";
import { RowView } from "./RowView";
import { TrainingControls } from "./TrainingControls";

/** What a command wants shown. `at` tells a new one from one that a change of tab brings back. */
export interface DatasetSeed {
  uri: string;
  at?: number;
  choices?: TrainingChoices;
  row?: RowChoice;
}

interface Props {
  tokenizer: string;
  seed: DatasetSeed;
  onShow(content: { text?: string; chat?: Chat }): void;
}

export function DatasetTab({ tokenizer, seed, onShow }: Props) {
  const { uri } = seed;
  const [seededAt, setSeededAt] = useKept<number | undefined>("dataset seeded", undefined);
  const [choices, setChoices] = useKept<TrainingChoices>(`choices ${uri}`, seed.choices ?? {});
  const [row, setRow] = useKept<RowChoice>(`row ${uri}`, seed.row ?? {});
  const [start, setStart] = useState(0);
  const [paused, setPaused] = useState(false);
  const chooseRow = (chosen: RowChoice) => {
    setRow(chosen);
    setStart(0);
  };
  useLayoutEffect(() => {
    if (seed.at === seededAt) return;
    setSeededAt(seed.at);
    if (seed.choices) setChoices(seed.choices);
    if (seed.row) chooseRow(seed.row);
  }, [seed.at]);

  const revision = useRevision();
  useEffect(() => void host("shareChoices", uri, tokenizer, choices), [JSON.stringify(choices), revision]);

  // Each answer has the figures so far, and asking again reads on.
  const answer = useRequest("dataset/view", { uri, tokenizer, choices, row, start, read_on: !paused });
  const isIncomplete = answer.value?.ended === false;
  useEffect(() => {
    if (isIncomplete && !paused && !answer.loading) answer.retry();
  }, [answer.value, answer.loading, paused]);

  return (
    <>
      <TrainingControls choices={choices} longest={answer.value?.longest ?? 0} onChange={setChoices} />
      <Await answer={answer}>
        {(view) => (
          <>
            {!view.ended && <Reading view={view} paused={paused} onPause={setPaused} />}
            <div class="toolbar spaced">
              <h2>{view.name}</h2>
              <span class="muted">{view.sizes}</span>
            </div>
            <p class="headline" role="status">
              <Sentence text={view.headline} />
            </p>
            <Findings findings={view.findings} />
            {view.columns && (
              <ColumnPicker columns={view.columns} onChoose={(columns) => setChoices({ ...choices, columns })} />
            )}
            <Faults view={view} onChoose={(fault) => chooseRow({ fault })} />
            {view.row && <RowView row={view.row} onChoose={chooseRow} onTurn={setStart} onShow={onShow} />}
            {view.longest > 0 && <Plot plot={view.plot} />}
            <Figures figures={Object.entries(view.percentiles)} />
            {view.assumes.map((sentence) => (
              <p key={sentence} class="muted token-note">
                <Icon name="info" />
                <Sentence text={sentence} />
              </p>
            ))}
          </>
        )}
      </Await>
    </>
  );
}

function Reading({ view, paused, onPause }: { view: DatasetView; paused: boolean; onPause(paused: boolean): void }) {
  return (
    <div class="toolbar">
      <progress max={100} value={view.percentage} />
      <Button onClick={() => onPause(!paused)}>{paused ? "Read On" : "Stop"}</Button>
      <span class="muted">The figures are of the first {view.rows_read.toLocaleString("en")} rows.</span>
    </div>
  );
}

/** Which rows the arrows step through: all, or those with one fault. */
function Faults({ view, onChoose }: { view: DatasetView; onChoose(fault?: string): void }) {
  if (!view.faults.length) return null;
  const chosen = view.row?.fault;
  return (
    <div class="toolbar faults">
      <Button pressed={!chosen} onClick={() => onChoose(undefined)}>
        All rows
      </Button>
      {view.faults.map(({ name, title, code, severity }) => (
        <Button key={name} title={code} pressed={name === chosen} onClick={() => onChoose(name)}>
          <span class={`codicon codicon-${severity} ${severity}`} role="img" aria-label={severity} />
          {title}
        </Button>
      ))}
    </div>
  );
}
