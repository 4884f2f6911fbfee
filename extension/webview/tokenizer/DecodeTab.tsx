import { useState } from "preact/hooks";
import { Await, Button, host, TextInput, useKept, useRequest } from "../shared";
import { Tokens } from "./Tokens";

export function DecodeTab({ uri }: { uri: string }) {
  const [ids, setIds] = useKept("ids", "");
  const [start, setStart] = useState(0);
  const answer = useRequest("tokenizer/decode", ids.trim() ? { uri, ids, start } : undefined);
  return (
    <>
      <div class="tokenizer-text">
        <TextInput
          label="Ids to decode"
          placeholder="Paste ids: 1 832 311, [1, 832, 311] or tensor([[1, 832, 311]])"
          rows={4}
          value={ids}
          onChange={setIds}
        />
      </div>
      <Await answer={answer}>
        {({ text, strip }) => (
          <>
            <Tokens strip={strip} look="Text and ids" onTurn={setStart} />
            <div class="toolbar">
              <h2>Decoded</h2>
              <Button icon="copy" title="Copy the text" onClick={() => host("copy", text)} />
            </div>
            <pre>{text}</pre>
          </>
        )}
      </Await>
    </>
  );
}
