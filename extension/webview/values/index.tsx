import "./values.css";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import {
  Await,
  Button,
  Findings,
  type Options,
  Plot,
  request,
  Sentence,
  type TreeSource,
  useJob,
  useKept,
} from "../shared";
import { Effect } from "./Effect";

export { TensorView } from "./TensorView";

/** Reads the file a batch at a time while `wanted`. `step` changes whenever there is more to show. */
function useSurvey(uri: string, wanted: boolean) {
  const [step, setStep] = useState<number>();
  const read = async ({ signal, onProgress }: Options) => {
    while (!signal?.aborted) {
      const progress = await request("values/advance", { uri }, { signal });
      setStep((last = 0) => last + 1);
      if (progress.percentage === 100) return;
      onProgress?.(progress);
    }
  };
  return { step, reading: useJob(wanted ? read : undefined, uri) };
}

export function ValuesTab(props: { uri: string; isAdapter: boolean; onSelect(name: string): void }) {
  const { uri, isAdapter, onSelect } = props;
  const { step, reading } = useSurvey(uri, true);
  const overview = useJob(step ? (options) => request("values/overview", { uri }, options) : undefined, [uri, step]);
  return (
    <div class="values stack">
      <Await answer={reading} />
      <Await answer={overview}>
        {({ sentences, findings, plots }) => (
          <>
            <Findings findings={findings} />
            <p role="status">
              <Sentence text={sentences.join(" ")} />
            </p>
            {isAdapter && <Effect uri={uri} />}
            {plots.map((plot) => (
              <Plot key={plot.series[0].points[0].key} plot={plot} onSelect={onSelect} />
            ))}
          </>
        )}
      </Await>
    </div>
  );
}

/** The key tree's statistics: a control for its toolbar and, once they are asked for, its rows with more columns. */
export function useStatisticsColumns(uri: string): { control: ComponentChildren; load?: TreeSource; inputs?: unknown } {
  const [wanted, setWanted] = useKept("statistics", false);
  const { step, reading } = useSurvey(uri, wanted);
  const control = (
    <>
      <Button
        icon="graph"
        title="Read the values, for more columns"
        pressed={wanted}
        onClick={() => setWanted(!wanted)}
      >
        Statistics
      </Button>
      <Await answer={reading} />
    </>
  );
  const load: TreeSource = (query, options) => request("values/tree", { uri, query }, options);
  return { control, load: wanted ? load : undefined, inputs: step };
}
