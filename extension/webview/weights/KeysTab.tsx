import { useLayoutEffect, useRef } from "preact/hooks";
import { Await, Button, Tree, useKept } from "../shared";
import { useSurvey } from "../values/survey";
import { TensorView } from "../values/TensorView";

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
  const params = statistics ? { uri, batches } : { uri };
  const box = useRef<HTMLDivElement>(null);
  const focus = (selector: string) => box.current?.querySelector<HTMLElement>(selector)?.focus();
  // A plot that leads here is gone by now, and the focus with it.
  useLayoutEffect(() => {
    if (document.hasFocus() && document.activeElement === document.body) focus("aside input");
  }, []);
  const close = () => {
    onSelect(undefined);
    focus("[role=treegrid]");
  };
  return (
    // biome-ignore lint/a11y: Escape works from any control inside.
    <div ref={box} class="keys" onKeyDown={({ key }) => key === "Escape" && close()}>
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
      {tensor !== undefined && (
        <aside class="stack" aria-label="Tensor">
          <Button icon="close" title="Close the tensor (Escape)" onClick={close} />
          <TensorView key={tensor} uri={uri} name={tensor} />
        </aside>
      )}
    </div>
  );
}
