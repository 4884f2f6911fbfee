import "./status.css";
import type { ComponentChildren } from "preact";
import type { Finding } from "../../protocol";
import { CANCELLED, host } from "./bridge";
import { Button, Icon } from "./controls";
import type { Answer } from "./jobs";

/** One of the server's sentences, with its `code spans`. */
export function Sentence({ text }: { text: string }) {
  const parts = text.split(/(`+)(.+?)(?<!`)\1(?!`)/s);
  return (
    <span class="sentence">
      {parts.map((part, index) => [part, null, <code key={part}>{part.replace(/^ (.*) $/s, "$1")}</code>][index % 3])}
    </span>
  );
}

export function Banner({ severity, children }: { severity: Finding["severity"]; children: ComponentChildren }) {
  return (
    <div class={`banner ${severity}`} role={severity === "error" ? "alert" : "status"}>
      <Icon name={severity} />
      {children}
    </div>
  );
}

export function FindingBanner({ finding, children }: { finding: Finding; children?: ComponentChildren }) {
  return (
    <Banner severity={finding.severity}>
      <span>
        <Sentence text={finding.message} /> <span class="badge">{finding.code}</span> {children}
      </span>
    </Banner>
  );
}

export function Findings({ findings }: { findings: readonly Finding[] }) {
  if (!findings.length) return null;
  return (
    <div class="findings">
      {findings.map((finding) => (
        <FindingBanner key={finding.message} finding={finding} />
      ))}
    </div>
  );
}

/** An answer's progress or failure and, once there is a value, what `children` makes of it. */
export function Await<T>({ answer, children }: { answer: Answer<T>; children?: (value: T) => ComponentChildren }) {
  const { value, failure, loading, progress } = answer;
  const remedy = failure?.remedy;
  return (
    <>
      {loading && <div class="busy" role="progressbar" aria-label="Loading" />}
      {loading && progress && (
        <div class="toolbar">
          <progress max={100} value={progress.percentage} />
          <Button onClick={answer.cancel}>Cancel</Button>
          <span class="muted">{progress.message ?? progress.title}</span>
        </div>
      )}
      {failure && (
        <Banner severity={failure === CANCELLED ? "info" : "error"}>
          <Sentence text={failure.message} />
          {remedy ? (
            <Button primary onClick={() => host("command", remedy.command, remedy.argument)}>
              {remedy.title}
            </Button>
          ) : (
            <Button icon="refresh" title="Try again" onClick={answer.retry} />
          )}
        </Banner>
      )}
      {value !== undefined && children?.(value)}
    </>
  );
}

type Named = Iterable<readonly [string, ComponentChildren]>;

/** Names and their values, in two columns. */
export function Facts({ facts }: { facts: Named }) {
  return (
    <dl class="facts">
      {Array.from(facts, ([name, value]) => [<dt key={name}>{name}</dt>, <dd key={`${name}:`}>{value}</dd>])}
    </dl>
  );
}

/** The same in a line, for values that are short. */
export function Figures({ figures }: { figures: Named }) {
  return (
    <p class="toolbar spaced">
      {Array.from(figures, ([name, value]) => (
        <span key={name}>
          <span class="muted">{name}</span> <b>{value}</b>
        </span>
      ))}
    </p>
  );
}
