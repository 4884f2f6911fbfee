import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import {
  Await,
  Banner,
  Button,
  Facts,
  Findings,
  host,
  Sentence,
  Tabs,
  TextInput,
  Tree,
  useKept,
  useRequest,
} from "../shared";
import { LayerGrids } from "../values/LayerGrids";
import { WithTensor } from "../values/WithTensor";
import { ComparedTensor } from "./ComparedTensor";

export function DiffPanel({ title, a, b }: { title: string; a: string; b: string }) {
  const [tab, setTab] = useKept("diff tab", "");
  const [rules, setRules] = useKept<string[]>("diff rules", []);
  const [adapter, setAdapter] = useKept<string | undefined>("diff adapter", undefined);
  const pickAdapter = async () =>
    setAdapter((await host("pickModel", "The adapter that was merged", ["adapters"])) ?? undefined);
  const params = { uri: a, other: b, rules, adapter };
  const answer = useRequest("diff/overview", params);
  const [tensor, setTensor] = useState<string>();
  const view = tensor !== undefined && (
    <ComparedTensor key={JSON.stringify([params, tensor])} {...params} name={tensor} />
  );
  const withTensor = (list: ComponentChildren) => (
    <WithTensor tensor={view} onClose={() => setTensor(undefined)}>
      {list}
    </WithTensor>
  );
  return (
    <>
      <div class="toolbar">
        <h1>{title}</h1>
        <Button
          icon="arrow-swap"
          title="Compare the other way round"
          onClick={() => host("command", "weightlint.compare", undefined, [b, a])}
        />
        <span class="toolbar commands">
          {adapter ? (
            <Button onClick={() => setAdapter(undefined)}>Compare Without the Adapter</Button>
          ) : (
            <Button onClick={pickAdapter}>Check a Merge…</Button>
          )}
        </span>
      </div>
      {(answer.value?.unmatched || rules.length > 0) && <Rules rules={rules} onChange={setRules} />}
      <Await answer={answer}>
        {({ summary, suggested_rules, findings, grids, marks, settings }) => (
          <>
            <p role="status">
              <Sentence text={summary} />
            </p>
            {settings.length > 0 && <Facts facts={settings} />}
            <Findings findings={findings} />
            {suggested_rules.length > 0 && (
              <Banner severity="info">
                <span>
                  More names match with <code>{suggested_rules.join(" ")}</code>
                </span>
                <Button primary onClick={() => setRules(suggested_rules)}>
                  Apply
                </Button>
              </Banner>
            )}
            <Tabs
              label="Comparison"
              value={tab}
              onChange={setTab}
              tabs={{
                Layers:
                  grids.sections.length > 0 &&
                  withTensor(<LayerGrids grids={grids} scale="Relative change" marks={marks} onSelect={setTensor} />),
                Tensors: withTensor(
                  <Tree label="Tensors" method="diff/tree" params={params} onSelect={(row) => setTensor(row.key)} />,
                ),
              }}
            />
          </>
        )}
      </Await>
    </>
  );
}

/** Applied on request, since each change of rules may read both files again. */
function Rules({ rules, onChange }: { rules: string[]; onChange(rules: string[]): void }) {
  const [text, setText] = useState("");
  useLayoutEffect(() => setText(rules.join(" ")), [rules]);
  const typed = text.split(/\s+(?=\w+:)/).flatMap((rule) => rule.trim() || []);
  return (
    <div class="toolbar">
      <TextInput
        label="Rules"
        placeholder="Rules for the first file: strip:module."
        value={text}
        onChange={setText}
        onKeyDown={({ key }) => key === "Enter" && onChange(typed)}
      />
      <Button onClick={() => onChange(typed)}>Use rules</Button>
    </div>
  );
}
