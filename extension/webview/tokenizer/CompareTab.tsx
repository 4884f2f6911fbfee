import { useState } from "preact/hooks";
import type { Chat } from "../../protocol";
import { Await, Banner, Button, host, Select, Sentence, useKept, useRequest } from "../shared";
import { TextBox, type TextProps } from "./TextTab";
import { type Look, LookSelect, Tokens } from "./Tokens";

const INPUTS = ["On the text", "On the chat"] as const;

export function CompareTab({ uri, chat, text, onChange }: TextProps & { uri: string; chat?: Chat }) {
  const [other, setOther] = useKept("other", "");
  const [input, setInput] = useKept<(typeof INPUTS)[number]>("compared", INPUTS[0]);
  const [look, setLook] = useKept<Look>("look", "Text");
  const [start, setStart] = useState<number>();
  const onChat = chat && input === "On the chat";
  const answer = useRequest(
    "tokenizer/compare",
    other ? { uri, other, start, ...(onChat ? { chat } : { text }) } : undefined,
  );
  const pick = async () => setOther((await host("pickModel", "Tokenizer to compare with", ["tokenizers"])) ?? other);
  const type = (typed: string) => {
    setStart(undefined);
    onChange(typed);
  };
  return (
    <>
      <div class="toolbar">
        <Button primary={!other} icon="arrow-swap" onClick={pick}>
          Compare with…
        </Button>
        {other && chat && <Select label="What to compare" options={INPUTS} value={input} onChange={setInput} />}
        {other ? (
          <LookSelect value={look} onChange={setLook} />
        ) : (
          <span class="muted">See where a second tokenizer parts from this one.</span>
        )}
      </div>
      {other && !onChat && <TextBox text={text} onChange={type} />}
      <Await answer={answer}>
        {({ names, strips, verdict, marked }) => (
          <>
            <Banner severity="info">
              <Sentence text={verdict} />
            </Banner>
            <div class="split">
              {strips.map((strip, side) => (
                <div key={side} class="stack">
                  <h2>{names[side]}</h2>
                  <Tokens strip={strip} look={look} marked={marked} onTurn={setStart} />
                </div>
              ))}
            </div>
          </>
        )}
      </Await>
    </>
  );
}
