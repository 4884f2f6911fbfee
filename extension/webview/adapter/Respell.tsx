import { useState } from "preact/hooks";
import type { Failure, Params, Result } from "../../messages";
import { Banner, Button, Findings, host, request, Select, Sentence, useKept } from "../shared";

type Tool = Params<"adapter/respell">["to"];
type Outcome = { out: string; written: Result<"adapter/respell"> } | Failure | "writing";

export function Respell({ uri, suggestions }: { uri: string; suggestions: Record<string, string> }) {
  const [to, setTo] = useKept<Tool>("respell", "diffusers");
  const [base, setBase] = useState<string>();
  const [outcome, setOutcome] = useState<Outcome>();
  const pickBase = async () => setBase((await host("pickModel", "The base model", ["models"])) ?? undefined);
  const write = async () => {
    const out = await host("pickNewFile", `Respell for ${to}`, suggestions[to]);
    if (!out) return;
    setOutcome("writing");
    const job = request("adapter/respell", { uri, out, to, base }).then((written) => ({ out, written }));
    setOutcome(await job.catch((failure: Failure) => failure));
  };
  return (
    <>
      <div class="toolbar">
        Respell for
        <Select label="Respell for" value={to} onChange={setTo} options={Object.keys(suggestions) as Tool[]} />
        <Button title="Supplies module names where underscores hide them" onClick={pickBase}>
          {base ? `Base: ${decodeURIComponent(base.replace(/.*\//, ""))}` : "Choose a base…"}
        </Button>
        <Button primary disabled={outcome === "writing"} onClick={write}>
          Respell…
        </Button>
      </div>
      {outcome === "writing" ? (
        <div class="busy" role="progressbar" aria-label="Writing" />
      ) : outcome && "out" in outcome ? (
        <>
          <Banner severity="info">
            <Sentence text={outcome.written.message} />
            <Button onClick={() => host("command", "weightlint.inspect", outcome.out)}>Open</Button>
          </Banner>
          <Findings findings={outcome.written.findings} />
        </>
      ) : (
        outcome && (
          <Banner severity="error">
            <Sentence text={outcome.message} />
          </Banner>
        )
      )}
    </>
  );
}
