import { randomUUID } from "node:crypto";
import type * as vscode from "vscode";
import type { Method, Params } from "../messages";
import type { RequestOptions, Server } from "./server";

/** Asks the server, and calls back when its answers no longer hold. The server knows which files they came from. */
export class Watcher {
  readonly #watch = { id: randomUUID(), eager: false };
  readonly #subscriptions: vscode.Disposable[];

  /** After `outdated`, only what is asked again is watched. */
  constructor(
    readonly server: Server,
    outdated: () => void,
  ) {
    this.#subscriptions = [
      server.onDidChangeFiles((id) => id === this.#watch.id && outdated()),
      server.onDidStart(outdated),
    ];
  }

  request<M extends Method>(method: M, params: Params<M>, options: RequestOptions = {}) {
    return this.server.request(method, params, { ...options, watch: this.#watch });
  }

  /** An eager watcher's files are all looked at every second, and others' a few at a time. */
  setEager(eager: boolean) {
    this.#watch.eager = eager;
    this.server.notify("watch", this.#watch);
  }

  dispose() {
    this.server.notify("unwatch", { id: this.#watch.id });
    for (const subscription of this.#subscriptions) subscription.dispose();
  }
}
