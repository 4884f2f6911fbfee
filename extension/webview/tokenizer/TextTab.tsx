import { useState } from "preact/hooks";
import type { Chat } from "../../protocol";
import { Await, Button, host, request, TextInput, useKept, useRequest } from "../shared";
import { type Look, LookSelect, Tokens } from "./Tokens";

export interface TextProps {
  text: string;
  onChange(text: string): void;
}

export function TextBox({ text, onChange }: TextProps) {
  return (
    <div class="tokenizer-text">
      <TextInput label="Text to encode" placeholder="Type or paste a text" rows={4} value={text} onChange={onChange} />
    </div>
  );
}

export function TextTab({ uri, ...props }: TextProps & { uri: string }) {
  return (
    <>
      <TextBox {...props} />
      <Encoded uri={uri} text={props.text} />
    </>
  );
}

/** The tokens of a text, or of a chat's prompt. */
export function Encoded(source: { uri: string; text?: string; chat?: Chat }) {
  const [look, setLook] = useKept<Look>("look", "Text");
  const [start, setStart] = useState(0);
  const answer = useRequest("tokenizer/view", { ...source, start });
  const copy = async (ids: boolean) => host("copy", await request("tokenizer/export", { ...source, ids }));
  return (
    <div class="stack">
      <Await answer={answer}>
        {(strip) => (
          <Tokens strip={strip} look={look} onTurn={setStart}>
            <LookSelect value={look} onChange={setLook} />
            <Button icon="copy" title="Copy the ids" onClick={() => copy(true)}>
              Ids
            </Button>
            {source.chat && (
              <Button icon="copy" title="Copy the prompt" onClick={() => copy(false)}>
                Prompt
              </Button>
            )}
          </Tokens>
        )}
      </Await>
    </div>
  );
}
