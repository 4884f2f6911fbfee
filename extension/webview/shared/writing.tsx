import { useState } from "preact/hooks";
import type { Failure, Progress } from "../../messages";
import type { Written } from "../../protocol";
import { host, type Options } from "./bridge";
import { Button } from "./controls";
import type { Answer } from "./jobs";
import { Await, Banner, Findings, Sentence } from "./status";

/**
 * Asks where, and writes a new file there. Not a `useJob`, which may drop or repeat a run.
 * The outcome is shown only while the title and `inputs` are those that it was written with.
 */
export function useWriting(
  title: string,
  suggestion: string,
  job: (file: { out: string; replace: boolean }, options: Options) => Promise<Written>,
  inputs?: unknown,
) {
  const [answer, setAnswer] = useState<Answer<Written>>();
  const [writtenWith, setWrittenWith] = useState<string>();
  const current = JSON.stringify([title, inputs]);
  const write = async () => {
    const file = await host("pickNewFile", title, suggestion);
    if (!file) return;
    setWrittenWith(current);
    const controller = new AbortController();
    const controls = { cancel: () => controller.abort(), retry: write };
    const onProgress = (progress?: Progress) => setAnswer({ ...controls, loading: true, progress });
    onProgress();
    try {
      setAnswer({ ...controls, loading: false, value: await job(file, { signal: controller.signal, onProgress }) });
    } catch (failure) {
      setAnswer({ ...controls, loading: false, failure: failure as Failure });
    }
  };
  // A write that is under way keeps its progress and its Cancel button.
  const shown = answer?.loading || writtenWith === current ? answer : undefined;
  return { write, busy: answer?.loading, outcome: shown && <Await answer={shown}>{report}</Await> };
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
