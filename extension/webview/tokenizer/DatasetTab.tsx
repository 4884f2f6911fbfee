import type { DatasetRow } from "../../protocol";
import {
  Await,
  Button,
  Figures,
  Findings,
  host,
  Plot,
  request,
  Sentence,
  TextInput,
  useKept,
  useRequest,
} from "../shared";

export function DatasetTab({ uri, dataset, onShow }: { uri: string; dataset: string; onShow(row: DatasetRow): void }) {
  const [limit, setLimit] = useKept("limit", "");
  const answer = useRequest("dataset/measure", { uri, dataset, max_length: Number(limit) || undefined });
  const show = (line: number) =>
    request("dataset/row", { dataset, line }).then(onShow, ({ message }) => host("notify", message));
  return (
    <Await answer={answer}>
      {({ name, summary, percentiles, plot, max_length, lists, findings }) => (
        <>
          <div class="toolbar spaced">
            <h2>{name}</h2>
            <span class="muted">{summary}</span>
            <span class="length-limit">
              Limit
              <TextInput
                label="Limit in tokens"
                placeholder={String(max_length ?? "tokens")}
                value={limit}
                onChange={(typed) => setLimit(typed.replace(/\D/g, "").slice(0, 9))}
              />
            </span>
          </div>
          <Findings findings={findings} />
          <Figures figures={Object.entries(percentiles)} />
          <Plot plot={plot} />
          {lists.map(({ title, rows }, at) => (
            <details key={at} open>
              <summary>{title}</summary>
              <div class="row-list">
                {rows.map(({ line, reason }) => [
                  <button key={line} type="button" class="link" onClick={() => host("openLine", dataset, line)}>
                    Line {line}
                  </button>,
                  <Button
                    key={`${line}+`}
                    icon="eye"
                    title={`Show the tokens of line ${line}`}
                    onClick={() => show(line)}
                  />,
                  <Sentence key={`${line}:`} text={reason} />,
                ])}
              </div>
            </details>
          ))}
        </>
      )}
    </Await>
  );
}
