import { useState } from "preact/hooks";
import type { Failure, Progress } from "../../messages";
import type { Written } from "../../protocol";
import { host, type Options } from "./bridge";
import { Button } from "./controls";
import type { Answer } from "./jobs";
import { Await, Banner, Findings, Sentence } from "./status";

/** Asks where, and writes a new file there. Not a `useJob`, which may drop or repeat a run. */
export function useWriting(
  title: string,
  suggestion: string,
  job: (out: string, options: Options) => Promise<Written>,
) {
  const [answer, setAnswer] = useState<Answer<Written>>();
  const write = async () => {
    const out = await host("pickNewFile", title, suggestion);
    if (!out) return;
    const controller = new AbortController();
    const controls = { cancel: () => controller.abort(), retry: write };
    const onProgress = (progress?: Progress) => setAnswer({ ...controls, loading: true, progress });
    onProgress();
    try {
      setAnswer({ ...controls, loading: false, value: await job(out, { signal: controller.signal, onProgress }) });
    } catch (failure) {
      setAnswer({ ...controls, loading: false, failure: failure as Failure });
    }
  };
  return { write, busy: answer?.loading, outcome: answer && <Await answer={answer}>{report}</Await> };
}

function report({ out, message, findings }: Written) {
  return (
    <>
      <Banner severity="info">
        <Sentence text={message} />
        <Button onClick={() => host("command", "weightlint.inspect", out)}>Open</Button>
      </Banner>
      <Findings findings={findings} />
    </>
  );
}
