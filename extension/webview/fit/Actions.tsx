import { useState } from "preact/hooks";
import type { Failure, Progress } from "../../messages";
import type { Converted, FitSummary } from "../../protocol";
import { type Answer, Await, Banner, Button, Findings, host, request, Sentence } from "../shared";

export function Actions({ source, rules, summary }: { source: string; rules: string[]; summary: FitSummary }) {
  const [job, setJob] = useState<Answer<Converted>>();
  // Not `useRequest`, which would write again whenever a file changed.
  const convert = async () => {
    const out = summary.out && (await host("pickNewFile", "Convert", summary.out));
    if (!out) return;
    const controller = new AbortController();
    const controls = { cancel: () => controller.abort(), retry: convert };
    const onProgress = (progress?: Progress) => setJob({ ...controls, loading: true, progress });
    onProgress();
    const outcome = await request(
      "fit/convert",
      { uri: source, out, rules },
      { signal: controller.signal, onProgress },
    ).then(
      (value) => ({ value }),
      (failure: Failure) => ({ failure }),
    );
    setJob({ ...controls, ...outcome, loading: false });
  };
  const blocked = Boolean(summary.problem);
  return (
    <>
      <div class="toolbar">
        <Button
          title="Write a new .safetensors with these rules applied"
          disabled={blocked || !summary.out || job?.loading}
          onClick={convert}
        >
          Convert…
        </Button>
        <Button
          title="Copy code that loads the source with these rules"
          disabled={blocked}
          onClick={() => host("copy", summary.python)}
        >
          Copy as Python
        </Button>
      </div>
      {job && (
        <Await answer={job}>
          {({ out, message, findings }) => (
            <>
              <Banner severity="info">
                <Sentence text={message} />
                <Button onClick={() => host("command", "weightlint.inspect", out)}>Open</Button>
              </Banner>
              <Findings findings={findings} />
            </>
          )}
        </Await>
      )}
    </>
  );
}
