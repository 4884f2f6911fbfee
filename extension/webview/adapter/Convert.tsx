import { useState } from "preact/hooks";
import type { Params } from "../../messages";
import { Button, host, request, Select, useKept, useRequest, useWriting } from "../shared";

type Tool = Params<"adapter/convert">["to"];

export function Convert({ uri, suggestions }: { uri: string; suggestions: Record<string, string> }) {
  const [to, setTo] = useKept<Tool>("convert", "diffusers");
  const [base, setBase] = useState<string>();
  const baseName = useRequest("targets/names", base ? { uris: [base] } : undefined).value;
  const pickBase = async () => setBase((await host("pickModel", "The base model", ["models"])) ?? undefined);
  const { write, busy, outcome } = useWriting(
    `Convert for ${to}`,
    suggestions[to],
    (file, options) => request("adapter/convert", { uri, ...file, to, base }, options),
    [to, base],
  );
  return (
    <>
      <div class="toolbar">
        Convert for
        <Select label="Convert for" value={to} onChange={setTo} options={Object.keys(suggestions) as Tool[]} />
        <Button title="Supplies module names where underscores hide them" onClick={pickBase}>
          {baseName ? `Base: ${baseName}` : "Choose a base…"}
        </Button>
        <Button primary disabled={busy} onClick={write}>
          Convert…
        </Button>
      </div>
      {outcome}
    </>
  );
}
