import { Fragment } from "preact";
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
          placeholder="Paste ids: 1 832 311, a printed list, tensor or array, or a tokenizer's whole output"
          rows={4}
          value={ids}
          onChange={setIds}
        />
      </div>
      <Await answer={answer}>
        {({ rows, strip }) => (
          <>
            <Tokens strip={strip} look="Text and ids" onTurn={setStart} />
            {rows.map((text, index) => (
              <Fragment key={index}>
                <div class="toolbar">
                  <h2>{rows.length > 1 ? `Row ${index}` : "Decoded"}</h2>
                  <Button icon="copy" title="Copy the text" onClick={() => host("copy", text)} />
                </div>
                <pre>{text}</pre>
              </Fragment>
            ))}
          </>
        )}
      </Await>
    </>
  );
}
