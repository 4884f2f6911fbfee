import { useState } from "preact/hooks";
import { Await, Findings, Plot, Sentence, useRequest } from "../shared";
import { LayerGrids } from "./LayerGrids";

/** What an adapter has learned. Choosing a module shows its singular values. */
export function Effect({ uri }: { uri: string }) {
  const [module, setModule] = useState<string>();
  const answer = useRequest("values/effect", { uri, module });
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
