import { Button, request, Tree, type TreeSource } from "../shared";
import { TensorView, useStatisticsColumns } from "../values";

interface Props {
  uri: string;
  hasValues: boolean;
  /** The tensor whose values are shown beside the tree. */
  tensor?: string;
  onSelect(tensor?: string): void;
}

export function KeysTab({ uri, hasValues, tensor, onSelect }: Props) {
  const statistics = useStatisticsColumns(uri);
  const keys: TreeSource = (query, options) => request("weights/tree", { uri, query }, options);
  return (
    <div class="keys">
      <Tree
        label="Keys"
        load={statistics.load ?? keys}
        inputs={[uri, Boolean(statistics.load), statistics.inputs]}
        onSelect={(row) => hasValues && onSelect(row.inert ? undefined : row.key)}
      >
        {hasValues && statistics.control}
      </Tree>
      {tensor !== undefined && (
        <aside class="stack" aria-label="Tensor">
          <Button icon="close" title="Close the tensor" onClick={() => onSelect(undefined)} />
          <TensorView key={tensor} uri={uri} name={tensor} />
        </aside>
      )}
    </div>
  );
}
