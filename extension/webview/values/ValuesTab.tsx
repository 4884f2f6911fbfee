import "./values.css";
import { Await, Findings, Plot, Sentence, useRequest } from "../shared";
import { Effect } from "./Effect";
import { useSurvey } from "./survey";

export function ValuesTab(props: { uri: string; isAdapter: boolean; onSelect(name: string): void }) {
  const { uri, isAdapter, onSelect } = props;
  const { batches, reading } = useSurvey(uri);
  const overview = useRequest("values/overview", batches === undefined ? undefined : { uri, batches });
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
