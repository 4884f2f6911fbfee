import { useState } from "preact/hooks";
import { Button, Select } from "../shared";

const FORMS = {
  "A text": ["text"],
  "A list of messages": ["messages"],
  "A prompt and a completion": ["prompt", "completion"],
};
type FormTitle = keyof typeof FORMS;

/** For rows whose columns have names of their own. */
export function ColumnPicker({
  columns,
  onChoose,
}: {
  columns: string[];
  onChoose(columns: Record<string, string>): void;
}) {
  const [form, setForm] = useState<FormTitle>(columns.length > 1 ? "A prompt and a completion" : "A text");
  const [picked, setPicked] = useState<Record<string, string>>({});
  const parts = FORMS[form].map((part, index) => [part, picked[part] ?? columns[index] ?? columns[0]]);
  return (
    <div class="toolbar spaced">
      <span class="toolbar">
        Each row has
        <Select<FormTitle>
          label="What a row has"
          options={Object.keys(FORMS) as FormTitle[]}
          value={form}
          onChange={setForm}
        />
      </span>
      {parts.map(([part, name]) => (
        <span key={part} class="toolbar">
          <code>{part}</code> is
          <Select
            label={`Column for ${part}`}
            options={columns}
            value={name}
            onChange={(chosen) => setPicked({ ...picked, [part]: chosen })}
          />
        </span>
      ))}
      <Button primary disabled={!columns.length} onClick={() => onChoose(Object.fromEntries(parts))}>
        Use These Columns
      </Button>
    </div>
  );
}
