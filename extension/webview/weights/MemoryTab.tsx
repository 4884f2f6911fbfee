import "./memory.css";
import type { MemoryView } from "../../protocol";
import { Await, Banner, Sentence, TextInput, useKept, useRequest } from "../shared";

const SHORTEST = 512;
const USUAL = 8192;

/** `longest` is the context that the model states, at which the slider ends. */
export function MemoryTab({ uri, longest }: { uri: string; longest: number }) {
  const [typedContext, setContext] = useKept("context", String(Math.min(USUAL, longest)));
  const [typedBatch, setBatch] = useKept("batch", "1");
  const [context, batch] = [count(typedContext), count(typedBatch)];
  const answer = useRequest("memory/needed", context && batch ? { uri, context, batch } : undefined);
  return (
    <div class="memory stack">
      <div class="toolbar">
        Context
        <TextInput label="Context in tokens" value={typedContext} onChange={setContext} />
        <input
          type="range"
          aria-label="Context"
          aria-valuetext={`${typedContext} tokens`}
          min={Math.log2(SHORTEST)}
          max={Math.ceil(Math.log2(Math.max(longest, SHORTEST)))}
          value={Math.round(Math.log2(context ?? 1))}
          onInput={(event) => setContext(String(Math.min(2 ** event.currentTarget.valueAsNumber, longest)))}
        />
        Sequences
        <TextInput label="Sequences at once" value={typedBatch} onChange={setBatch} />
      </div>
      {!(context && batch) && <Banner severity="info">Type a whole number in each box, such as 8192 or 32k.</Banner>}
      <Await answer={answer}>{(view) => <Figures {...view} />}</Await>
    </div>
  );
}

function Figures({ parts, total, assumes }: MemoryView) {
  return (
    <>
      {total && (
        <>
          <h2>{total} in all</h2>
          <div class="memory-bar" aria-hidden="true">
            {parts.map(({ label, share }, index) => (
              <span key={label} class={`part-${index}`} style={{ flexGrow: share }} />
            ))}
          </div>
        </>
      )}
      <div class="toolbar">
        {parts.map(({ label, size }, index) => (
          <span key={label} class="memory-part">
            {total && <span class={`swatch part-${index}`} />}
            {label} <strong>{size}</strong>
          </span>
        ))}
      </div>
      <p class={total ? "muted" : undefined}>
        <Sentence text={assumes} />
      </p>
    </>
  );
}

/** Of `8192`, `8,192` or `8k`. */
function count(typed: string) {
  const match = /^(\d{1,9})(k?)$/i.exec(typed.replace(/[,_\s]/g, ""));
  return (match && Number(match[1]) * (match[2] ? 1024 : 1)) || undefined;
}
