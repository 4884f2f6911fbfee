import "./FitPanel.css";
import type { FitSummary } from "../../protocol";
import {
  Await,
  Button,
  Checkbox,
  Findings,
  host,
  Icon,
  Sentence,
  TextInput,
  Tree,
  useKept,
  useRequest,
} from "../shared";
import { Actions } from "./Actions";

interface Props {
  title: string;
  source: string;
  target: string;
  /** Where the target is the user's code: its name, and the key to the model that it made. */
  callable?: string;
  model?: string;
  /** To begin with: what a run's code did to the keys. */
  rules?: readonly string[];
}

export function FitPanel({ title, source, target, callable, model, rules = [] }: Props) {
  const [text, setText] = useKept("rules", rules.join("\n"));
  const [misfits, setMisfits] = useKept("misfits", false);
  const params = { uri: source, target, model, rules: text.split("\n") };
  const answer = useRequest("fit/summary", params);
  const open = (...pair: (string | undefined)[]) => host("command", "weightlint.openFit", ...pair);
  return (
    <>
      <div class="toolbar">
        <h1>{title}</h1>
        {callable ? (
          <Button icon="refresh" title={`Run ${callable} again`} onClick={() => open(source, target, callable)} />
        ) : (
          !model && <Button icon="arrow-swap" title="Swap source and target" onClick={() => open(target, source)} />
        )}
      </div>
      <div class="split fit-top">
        <div class="stack">
          <Await answer={answer}>{(summary) => <Verdict summary={summary} onRules={setText} />}</Await>
        </div>
        <div class="stack">
          <TextInput label="Rules, one to a line" rows={4} placeholder={RULES} value={text} onChange={setText} />
          {answer.value?.problem && (
            <p class="warning" role="alert">
              <Sentence text={answer.value.problem} />
            </p>
          )}
          {answer.value && <Actions source={source} rules={params.rules} summary={answer.value} />}
        </div>
      </div>
      {answer.value?.counts && (
        <Tree label="keys" method="fit/tree" params={{ ...params, misfits }}>
          <Checkbox label="Only misfits" value={misfits} onChange={setMisfits} />
        </Tree>
      )}
    </>
  );
}

const RULES = `Rules for the source's keys, one to a line:
select:KEY   strip:PREFIX   prefix:PREFIX
rename:OLD=NEW   copy:OLD=NEW   drop:GLOB`;

function verdictOf({ fits, sizes_unchecked }: FitSummary) {
  if (!fits) return { tone: "error", icon: "error", words: "Does not fit" } as const;
  if (sizes_unchecked) return { tone: "warning", icon: "warning", words: "Fits, with sizes unchecked" } as const;
  return { tone: "good", icon: "pass", words: "Fits" } as const;
}

function Verdict({ summary, onRules }: { summary: FitSummary; onRules(text: string): void }) {
  const { tone, icon, words } = verdictOf(summary);
  return (
    <>
      <p class="toolbar" role="status">
        <strong class={`toolbar ${tone}`}>
          <Icon name={icon} />
          {words}
        </strong>
        {summary.counts}
      </p>
      <Findings findings={summary.findings} />
      {summary.repairs.map(({ title, rules, preview, certain }) => (
        <div key={rules.join()} class="fit-repair">
          <Button primary={certain} onClick={() => onRules(rules.join("\n"))}>
            {title}
          </Button>
          <code>{preview}</code>
        </div>
      ))}
    </>
  );
}
