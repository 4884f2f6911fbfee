import type { Run, ShownRow, Strip } from "../../protocol";

export type Fate = ShownRow["fates"][number];

const FATES: Record<Fate, string> = { loss: "gets loss", masked: "masked: its label is -100", cut: "cut off" };
const MOST_TOKENS = 8;
const KINDS: Record<Run["kind"], string> = {
  plain: "",
  special: "special",
  added: "added, not special",
  unknown: "unknown to the vocabulary",
  dropped: "no token covers this",
};

function numbered(noun: string, start: number, stop: number) {
  return stop - start > 1 ? `${noun}s ${start}–${stop - 1}` : stop > start && `${noun} ${start}`;
}

/** Rings a token, and stands on whichever side of it has more room. */
export function TokenTip({ strip, run, fate, place }: { strip: Strip; run: Run; fate?: Fate; place: DOMRect }) {
  const { left, top, right, bottom, width, height } = place;
  const across = left < innerWidth / 2 ? { left: `${left}px` } : { right: `${innerWidth - right}px` };
  const down = top < innerHeight * 0.7 ? { top: `${bottom + 4}px` } : { bottom: `${innerHeight - top + 4}px` };
  const { index, count, span } = run;
  const facts = [
    numbered("token", strip.start + index, strip.start + index + count),
    span && numbered("character", span[0], span[1]),
    KINDS[run.kind],
    fate ? FATES[fate] : run.trained && "trained on",
  ];
  return (
    <>
      <div
        class="token-ring"
        style={{ left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` }}
      />
      <div class="token-tip" style={{ ...across, ...down }}>
        {strip.ids.slice(index, index + Math.min(count, MOST_TOKENS)).map((id, part) => (
          <div key={part}>
            id <b>{id}</b> <code>{strip.raws[index + part]}</code>{" "}
            {count > 1 && <code>{strip.pieces[index + part]}</code>}
          </div>
        ))}
        <div class="muted">{facts.filter(Boolean).join(" · ")}</div>
      </div>
    </>
  );
}
