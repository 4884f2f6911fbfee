// Requests as state that a component can draw.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Failure, Method, Params, Progress, Result } from "../../messages";
import { type Options, request, useRevision } from "./bridge";

interface Outcome<T> {
  /** The latest result, which stays while the next is on its way. */
  value?: T;
  failure?: Failure;
  loading: boolean;
  progress?: Progress;
}

export interface Answer<T> extends Outcome<T> {
  cancel(): void;
  retry(): void;
}

type Job<T> = (options: Options) => Promise<T>;

/** A job that reports progress can be cancelled for free. Any other costs a warm worker, so it gets this long. */
const GRACE_MS = 8000;

/** Runs `job` again whenever `inputs` change, one run at a time and the latest last. */
export function useJob<T>(job: Job<T> | undefined, inputs: unknown): Answer<T> {
  const [outcome, setOutcome] = useState<Outcome<T>>({ loading: Boolean(job) });
  const [attempt, setAttempt] = useState(0);
  const latest = useRef({ controller: new AbortController(), done: Promise.resolve() });
  useLayoutEffect(() => {
    setOutcome(({ value }) => (job ? { value, loading: true } : { loading: false }));
    const controller = new AbortController();
    let wanted = true;
    const onProgress = (progress: Progress) =>
      wanted ? setOutcome((last) => ({ ...last, progress })) : controller.abort();
    const run = async () => {
      if (!job || !wanted) return;
      try {
        const value = await job({ signal: controller.signal, onProgress });
        // An outdated result is worth showing while a newer one is awaited, as when someone types on.
        setOutcome(({ loading }) => (loading ? { value, loading: !wanted } : { loading }));
      } catch (failure) {
        if (wanted) setOutcome({ failure: failure as Failure, loading: false });
      }
    };
    latest.current = { controller, done: latest.current.done.then(run) };
    return () => {
      wanted = false;
      setTimeout(() => controller.abort(), GRACE_MS);
    };
  }, [JSON.stringify([Boolean(job), inputs, attempt])]);
  return { ...outcome, cancel: () => latest.current.controller.abort(), retry: () => setAttempt(attempt + 1) };
}

/** The server's answer to the latest `params`, if there are any. It is asked again when a file changes. */
export function useRequest<M extends Method>(method: M, params?: Params<M>): Answer<Result<M>> {
  const revision = useRevision();
  const job = params && (async (options: Options) => ({ revision, result: await request(method, params, options) }));
  const answer = useJob(job, [method, params, revision]);
  // A quick answer replaces the last without a flicker. Figures from before a change must not wait for a slow one.
  const isStale = answer.value?.revision !== revision && answer.progress !== undefined;
  return { ...answer, value: isStale ? undefined : answer.value?.result };
}
