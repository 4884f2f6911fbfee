import type { Chat, RowChoice, ShownRow } from "../../protocol";
import { Button, Findings, host, useKept } from "../shared";
import { type Look, LookSelect, Tokens } from "../tokenizer/Tokens";

interface Props {
  row: ShownRow;
  onChoose(row: RowChoice): void;
  onTurn(start: number): void;
  onShow(content: { text?: string; chat?: Chat }): void;
}

/** One row's tokens, with arrows to its neighbors. */
export function RowView({ row, onChoose, onTurn, onShow }: Props) {
  const { title, index, count, fault, file, line, strip, fates, chat, text } = row;
  const [look, setLook] = useKept<Look>("row look", "Text");
  const goTo = (next: number) => onChoose({ fault, index: next });
  return (
    <section class="stack dataset-row">
      <div class="toolbar">
        <Button icon="chevron-left" title="Previous row" disabled={index === 0} onClick={() => goTo(index - 1)} />
        <input
          type="text"
          inputMode="numeric"
          aria-label="Go to"
          key={index}
          defaultValue={String(index + 1)}
          onChange={(event) => goTo((Number.parseInt(event.currentTarget.value.slice(0, 12), 10) || 1) - 1)}
        />
        <span class="muted">of {count.toLocaleString("en")}</span>
        <Button icon="chevron-right" title="Next row" disabled={index + 1 >= count} onClick={() => goTo(index + 1)} />
        <h2>{title}</h2>
        {file && line && (
          <button type="button" class="link" onClick={() => host("openLine", file, line)}>
            Line {line}
          </button>
        )}
        <span class="toolbar fate-legend">
          <span class="token loss trained">gets loss</span>
          <span class="token masked">masked</span>
          <span class="token cut">cut off</span>
        </span>
      </div>
      {strip && (
        <Tokens strip={strip} fates={fates} look={look} onTurn={onTurn}>
          <LookSelect value={look} onChange={setLook} />
          {(chat || text) && (
            <Button
              icon="edit"
              title={`Try changes to this row in the ${chat ? "Chat" : "Text"} tab`}
              onClick={() => onShow(chat ? { chat } : { text: text ?? "" })}
            />
          )}
        </Tokens>
      )}
      <Findings findings={row.findings} />
    </section>
  );
}
