import { useEffect, useState } from "preact/hooks";
import { Await, Button, Tree, useKept } from "../shared";
import { useSurvey } from "../values/survey";
import { TensorView } from "../values/TensorView";
import { WithTensor } from "../values/WithTensor";

/** In pixels: what the tree needs for the statistics as well as its other columns. */
const FULL_WIDTH = 950;

interface Props {
  uri: string;
  hasValues: boolean;
  /** The tensor whose values are shown beside the tree. */
  tensor?: string;
  onSelect(tensor?: string): void;
}

export function KeysTab({ uri, hasValues, tensor, onSelect }: Props) {
  const [statistics, setStatistics] = useKept("statistics", false);
  const { batches, reading } = useSurvey(uri, statistics);
  const narrow = useWindowWidth() < (tensor === undefined ? FULL_WIDTH : 2 * FULL_WIDTH);
  const params = statistics ? { uri, batches, narrow } : { uri };
  const view = tensor !== undefined && <TensorView key={tensor} uri={uri} name={tensor} />;
  return (
    <WithTensor tensor={view} onClose={() => onSelect(undefined)}>
      <Tree
        label="Keys"
        method={statistics ? "values/tree" : "weights/tree"}
        params={params}
        onSelect={(row) => hasValues && onSelect(row.inert ? undefined : row.key)}
      >
        {hasValues && (
          <Button
            icon="graph"
            title="Read the values, for more columns"
            pressed={statistics}
            onClick={() => setStatistics(!statistics)}
          >
            Statistics
          </Button>
        )}
        <Await answer={reading} />
      </Tree>
    </WithTensor>
  );
}

function useWindowWidth(): number {
  const [width, setWidth] = useState(window.innerWidth);
  useEffect(() => {
    const measure = () => setWidth(window.innerWidth);
    window.addEventListener("resize", measure);
    return () => window.removeEventListener("resize", measure);
  }, []);
  return width;
}
