import type { FitSummary } from "../../protocol";
import { Button, host, request, useWriting } from "../shared";

export function Actions({ source, rules, summary }: { source: string; rules: string[]; summary: FitSummary }) {
  const { write, busy, outcome } = useWriting(
    "Convert",
    summary.out ?? "",
    (file, options) => request("fit/convert", { uri: source, ...file, rules }, options),
    rules,
  );
  const blocked = Boolean(summary.problem);
  return (
    <>
      <div class="toolbar">
        <Button
          title="Write a new .safetensors with these rules applied"
          disabled={blocked || !summary.out || busy}
          onClick={write}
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
      {outcome}
    </>
  );
}
