// What passes between the host and a panel.
import type { Requests } from "./protocol";

export type Method = keyof Requests;
export type Params<M extends Method> = Requests[M]["params"];
export type Result<M extends Method> = Requests[M]["result"];

export type PanelName = "weights" | "tokenizer" | "fit" | "diff";

/** All that is needed to open a panel again. */
export interface Shown {
  name: PanelName;
  id: string;
  props: object;
}

export interface Progress {
  title?: string;
  message?: string;
  percentage?: number;
}

export interface Failure {
  /** A sentence, with names in `backticks`. */
  message: string;
  /** The command that fixes it. */
  remedy?: { title: string; command: string; argument?: string };
}

export type ToHost =
  | { type: "request"; id: number; method: Method; params: Params<Method> }
  | { type: "action"; id: number; name: string; args: unknown[] }
  | { type: "cancel"; id: number };

export type ToPanel =
  | { type: "result"; id: number; result: unknown }
  | { type: "failure"; id: number; failure: Failure }
  | { type: "progress"; id: number; progress: Progress }
  | { type: "props"; props: object }
  | { type: "changed" };
