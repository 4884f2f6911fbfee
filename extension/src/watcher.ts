import { posix } from "node:path";
import * as vscode from "vscode";

/** A file that is being written changes many times. */
const SETTLE_MS = 400;

/** Calls back once files have changed and then been still for a moment. */
export class Watcher {
  readonly #watched = new Set<string>();
  readonly #disposables: vscode.Disposable[] = [];
  #timer?: NodeJS.Timeout;

  constructor(readonly changed: () => void) {}

  /** Watches those values that are `file:` URIs: each file or folder itself, and a folder's entries. */
  add(values: unknown[]) {
    for (const value of values) {
      if (typeof value !== "string" || !/^file:\/\/\S+$/.test(value) || this.#watched.has(value)) continue;
      this.#watched.add(value);
      const uri = vscode.Uri.parse(value);
      // From its parent, which still works after it has been deleted or replaced.
      const parent = new vscode.RelativePattern(vscode.Uri.joinPath(uri, ".."), "*");
      this.watch(parent, ({ path }) => posix.basename(path) === posix.basename(uri.path));
      this.watch(new vscode.RelativePattern(uri, "*"));
    }
  }

  watch(pattern: vscode.GlobPattern, matters: (uri: vscode.Uri) => boolean = () => true) {
    const watcher = vscode.workspace.createFileSystemWatcher(pattern);
    this.#disposables.push(watcher);
    for (const event of [watcher.onDidChange, watcher.onDidCreate, watcher.onDidDelete]) {
      event((uri) => {
        if (!matters(uri)) return;
        clearTimeout(this.#timer);
        this.#timer = setTimeout(this.changed, SETTLE_MS);
      });
    }
  }

  dispose() {
    clearTimeout(this.#timer);
    for (const disposable of this.#disposables) disposable.dispose();
  }
}
