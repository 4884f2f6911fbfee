import { useState } from "preact/hooks";
import type { Params } from "../../messages";
import { Button, host, request, Select, useKept, useRequest, useWriting } from "../shared";

type Tool = Params<"adapter/respell">["to"];

export function Respell({ uri, suggestions }: { uri: string; suggestions: Record<string, string> }) {
  const [to, setTo] = useKept<Tool>("respell", "diffusers");
  const [base, setBase] = useState<string>();
  const baseName = useRequest("targets/names", base ? { uris: [base] } : undefined).value;
  const pickBase = async () => setBase((await host("pickModel", "The base model", ["models"])) ?? undefined);
  const { write, busy, outcome } = useWriting(`Respell for ${to}`, suggestions[to], (out, options) =>
    request("adapter/respell", { uri, out, to, base }, options),
  );
  return (
    <>
      <div class="toolbar">
        Respell for
        <Select label="Respell for" value={to} onChange={setTo} options={Object.keys(suggestions) as Tool[]} />
        <Button title="Supplies module names where underscores hide them" onClick={pickBase}>
          {baseName ? `Base: ${baseName}` : "Choose a base…"}
        </Button>
        <Button primary disabled={busy} onClick={write}>
          Respell…
        </Button>
      </div>
      {outcome}
    </>
  );
}
