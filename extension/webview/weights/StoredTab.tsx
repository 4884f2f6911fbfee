import { useState } from "preact/hooks";
import { Tree } from "../shared";
import { TensorView } from "../values/TensorView";
import { WithTensor } from "../values/WithTensor";

/** A quantized file's own tensors: the codes, scales and zero points behind each weight. */
export function StoredTab({ uri, hasValues }: { uri: string; hasValues: boolean }) {
  const [tensor, setTensor] = useState<string>();
  const view = tensor !== undefined && <TensorView key={tensor} uri={uri} name={tensor} stored />;
  return (
    <WithTensor tensor={view} onClose={() => setTensor(undefined)}>
      <Tree
        label="Stored tensors"
        method="weights/stored_tree"
        params={{ uri }}
        onSelect={(row) => hasValues && setTensor(row.inert ? undefined : row.key)}
      />
    </WithTensor>
  );
}
