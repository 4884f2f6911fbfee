import "./weights.css";
import { AdapterTab } from "../adapter/AdapterTab";
import { Await, Button, Facts, Findings, host, Tabs, useKept, useRequest } from "../shared";
import { ValuesTab } from "../values/ValuesTab";
import { Collection } from "./Collection";
import { KeysTab } from "./KeysTab";
import { MemoryTab } from "./MemoryTab";
import { Soundness } from "./Soundness";
import { StoredTab } from "./StoredTab";

export function WeightsPanel({ uri }: { uri: string }) {
  const answer = useRequest("weights/overview", { uri });
  const [tab, setTab] = useKept("tab", "Keys");
  const [tensor, setTensor] = useKept<string | undefined>("tensor", undefined);
  const run = (command: string) => () => host("command", `weightlint.${command}`, uri);
  const showTensor = (name: string) => {
    setTensor(name);
    setTab("Keys");
  };
  return (
    <Await answer={answer}>
      {(file) => {
        if (file.is_collection) {
          return (
            <>
              <header class="toolbar">
                <h1>{file.name}</h1>
              </header>
              <Collection uri={uri} />
            </>
          );
        }
        const hasValues = file.has_values && uri.startsWith("file:");
        const tabs = {
          Keys: <KeysTab uri={uri} hasValues={hasValues} tensor={tensor} onSelect={setTensor} />,
          Stored: file.is_packed && <StoredTab uri={uri} hasValues={hasValues} />,
          Adapter: file.is_adapter && <AdapterTab uri={uri} />,
          Values: hasValues && <ValuesTab uri={uri} isAdapter={file.is_adapter} onSelect={showTensor} />,
          Checkpoints: file.has_members && <Collection uri={uri} />,
          Memory: file.context_length && <MemoryTab uri={uri} longest={file.context_length} />,
          Metadata: file.metadata.length + file.sensitive_metadata.length > 0 && (
            <Metadata open={file.metadata} folded={file.sensitive_metadata} />
          ),
        };
        return (
          <>
            <header class="toolbar">
              <h1>{file.name}</h1>
              <span class="badge">{file.kind}</span>
              <span class="toolbar commands">
                {file.has_tokenizer && <Button onClick={run("openTokenizer")}>Tokenizer</Button>}
                {file.has_tensors && <Button onClick={run("fit")}>Will It Load…</Button>}
                {hasValues && <Button onClick={run("compare")}>Compare…</Button>}
                <Button icon="copy" title="Copy summary" onClick={() => host("copy", file.text)} />
              </span>
            </header>
            <Findings findings={file.findings} />
            {file.reopen && (
              <p>
                <Button primary onClick={run(file.reopen === "text" ? "reopenAsText" : "reopenWith")}>
                  {file.reopen === "text" ? "Reopen as Text" : "Reopen With…"}
                </Button>
              </p>
            )}
            {file.readable && (
              <>
                {file.has_tensors && <Soundness uri={uri} />}
                <p>{file.headline}</p>
                {file.facts.length > 0 && <Facts facts={file.facts} />}
                <Tabs label="Views of the file" value={tab} onChange={setTab} tabs={tabs} />
              </>
            )}
          </>
        );
      }}
    </Await>
  );
}

function Metadata({ open, folded }: Record<"open" | "folded", [string, string][]>) {
  return (
    <>
      <Facts facts={open} />
      {folded.length > 0 && (
        <details>
          <summary>Entries that may be private</summary>
          <Facts facts={folded} />
        </details>
      )}
    </>
  );
}
