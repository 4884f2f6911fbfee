import type { TrainingChoices } from "../../protocol";
import { Button, Select, TextInput } from "../shared";

const LOSSES = {
  "TRL's default": undefined,
  "All tokens": "all",
  "The completion": "completion",
  "The assistant's turns": "assistant",
} as const;
type LossTitle = keyof typeof LOSSES;
const LOSS_TITLES = Object.keys(LOSSES) as LossTitle[];

interface Props {
  choices: TrainingChoices;
  /** The longest row's tokens, where the slider ends. */
  longest: number;
  onChange(choices: TrainingChoices): void;
}

/** The settings of SFTConfig that decide what is learned. */
export function TrainingControls({ choices, longest, onChange }: Props) {
  const { max_length, loss, columns, chat_template, eos_token } = choices;
  const change = (changed: TrainingChoices) => onChange({ ...choices, ...changed });
  const setLength = (typed: string) =>
    change({ max_length: Number(typed.replace(/\D/g, "").slice(0, 9)) || undefined });
  const overrides: [string | null | undefined, TrainingChoices][] = [
    [
      columns &&
        Object.entries(columns)
          .map(([part, name]) => `${part}: ${name}`)
          .join(", "),
      { columns: undefined },
    ],
    [
      chat_template && `Template: ${decodeURIComponent(chat_template.split("/").at(-1) ?? "")}`,
      { chat_template: undefined },
    ],
    [eos_token && `EOS: ${eos_token}`, { eos_token: undefined }],
  ];
  return (
    <div class="toolbar spaced training-controls">
      <span class="toolbar length">
        Max length
        <TextInput
          label="Max length in tokens"
          placeholder="no cut"
          value={String(max_length ?? "")}
          onChange={setLength}
        />
        <input
          type="range"
          aria-label="Move the cut"
          min={1}
          max={Math.max(longest, 1)}
          value={max_length ?? longest}
          onInput={(event) => setLength(event.currentTarget.value)}
        />
      </span>
      <span class="toolbar">
        Loss on
        <Select
          label="Which tokens get loss"
          options={LOSS_TITLES}
          value={LOSS_TITLES.find((title) => LOSSES[title] === (loss ?? undefined)) ?? LOSS_TITLES[0]}
          onChange={(title) => change({ loss: LOSSES[title] })}
        />
      </span>
      {overrides.map(
        ([words, without]) =>
          words && (
            <span key={words} class="toolbar muted">
              {words}
              <Button icon="close" title={`Do without ${words}`} onClick={() => change(without)} />
            </span>
          ),
      )}
    </div>
  );
}
