import { useState } from "preact/hooks";
import { Await, Button, Findings, Plot, Sentence, useKept, useRequest } from "../shared";
import { LayerGrids } from "./LayerGrids";

/** What an adapter has learned. Its values are read once the user asks, here or by coming to a tab that is `asked`. */
export function Effect({ uri, asked }: { uri: string; asked?: boolean }) {
  const [wanted, setWanted] = useKept("effect", false);
  const [module, setModule] = useState<string>();
  const answer = useRequest("values/effect", asked || wanted ? { uri, module } : undefined);
  if (!asked && !wanted) {
    return (
      <div class="toolbar">
        <Button icon="pulse" onClick={() => setWanted(true)}>
          Measure what it has learned
        </Button>
      </div>
    );
  }
  return (
    <Await answer={answer}>
      {({ summary, findings, grids, spectrum }) => (
        <>
          <Findings findings={findings} />
          <p>
            <Sentence text={summary} />
          </p>
          {grids.sections.length > 0 && (
            <LayerGrids grids={grids} scale="Norm of the update" marks="Numbers: the rank used" onSelect={setModule} />
          )}
          {spectrum && <Plot plot={spectrum} />}
        </>
      )}
    </Await>
  );
}
