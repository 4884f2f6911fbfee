// A panel's way to the server and the host, and the state that the host keeps for it.
import { useEffect, useState } from "preact/hooks";
import type { Failure, Method, Params, Progress, Result, Shown, ToHost, ToPanel } from "../../messages";
import type { Actions } from "../../src/actions";

const vscode = acquireVsCodeApi<{ shown: Shown; kept: Record<string, unknown> }>();
const kept = vscode.getState()?.kept ?? {};
const shown: Shown = JSON.parse(decodeURIComponent(document.body.dataset.shown ?? ""));
let lastId = 0;

function listen(listener: (message: ToPanel) => void): () => void {
  const receive = (event: MessageEvent<ToPanel>) => listener(event.data);
  window.addEventListener("message", receive);
  return () => window.removeEventListener("message", receive);
}

/** Calls `show` with the panel's name and props, now and whenever the host opens the panel again. */
export function follow(show: (shown: Shown) => void) {
  const apply = (props: object) => {
    shown.props = props;
    vscode.setState({ shown, kept });
    show(shown);
  };
  apply(shown.props);
  listen((message) => message.type === "props" && apply(message.props));
}

export interface Options {
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}

export const CANCELLED: Failure = { message: "Cancelled." };

function exchange<T>(sent: ToHost, { signal, onProgress }: Options = {}): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = listen((message) => {
      if (!("id" in message) || message.id !== sent.id) return;
      if (message.type === "progress") return onProgress?.(message.progress);
      stop();
      signal?.removeEventListener("abort", cancel);
      if (message.type === "result") resolve(message.result as T);
      else reject(message.failure);
    });
    const cancel = () => {
      stop();
      vscode.postMessage({ type: "cancel", id: sent.id } satisfies ToHost);
      reject(CANCELLED);
    };
    signal?.addEventListener("abort", cancel);
    vscode.postMessage(sent);
  });
}

/** Asks the server once. Rejects with a Failure. */
export function request<M extends Method>(method: M, params: Params<M>, options?: Options): Promise<Result<M>> {
  return exchange({ type: "request", id: ++lastId, method, params }, options);
}

/** Has the host do what a webview cannot, as in `host("copy", text)`. */
export function host<Name extends keyof Actions>(name: Name, ...args: Parameters<Actions[Name]>) {
  return exchange<Awaited<ReturnType<Actions[Name]>> | null>({ type: "action", id: ++lastId, name, args });
}

/** Counts up when a file behind one of this panel's answers changes, or the server starts anew. */
export function useRevision(): number {
  const [revision, setRevision] = useState(0);
  useEffect(() => listen(({ type }) => type === "changed" && setRevision((last) => last + 1)), []);
  return revision;
}

/** Like `useState`, but it outlives a change of tab and a reload of the window. */
export function useKept<T>(name: string, initial: T): [T, (value: T) => void] {
  const [value, setValue] = useState(name in kept ? (kept[name] as T) : initial);
  const keep = (next: T) => {
    kept[name] = next;
    vscode.setState({ shown, kept });
    setValue(next);
  };
  return [value, keep];
}
