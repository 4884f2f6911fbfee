// The active tokenizer, and its count in the status bar.
import * as vscode from "vscode";
import type { Failure } from "../messages";
import type { NamedTokenizer } from "../protocol";
import type { App } from "./app";
import { choices, pickModel } from "./targets";

const KEY = "activeTokenizer";
const SETTLE_MS = 150;

/** What is selected, or else the whole file. */
export function chosenText({ document, selections }: vscode.TextEditor): string {
  return (
    selections.map((selection) => (selection.isEmpty ? "" : document.getText(selection))).join("") || document.getText()
  );
}

export class ActiveTokenizer {
  readonly #item = vscode.window.createStatusBarItem("weightlint.tokens", vscode.StatusBarAlignment.Right, 101);
  #timer?: NodeJS.Timeout;
  #counting = Promise.resolve();
  /** What the count on show is of. */
  #subject?: string;

  constructor(readonly app: App) {
    this.#item.name = "Token count";
    this.#item.command = "weightlint.tokenCountMenu";
    app.command("tokenCountMenu", () => this.#menu());
    const recount = () => this.#recount();
    app.own(
      this.#item,
      app.server.onDidStart(() => this.#set(this.#current)),
      vscode.window.onDidChangeActiveTextEditor(recount),
      vscode.window.onDidChangeTextEditorSelection(recount),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (document === vscode.window.activeTextEditor?.document) recount();
      }),
    );
  }

  get #current() {
    return this.app.context.workspaceState.get<NamedTokenizer>(KEY);
  }

  async choose(given?: string) {
    const uri = given ?? (await pickModel(this.app, "Tokenizer to use", ["tokenizers"]));
    if (!uri) return;
    await this.#set(await this.app.server.request("tokenizer/identify", { uri }));
    vscode.window.setStatusBarMessage(`Counting tokens with ${this.#current?.name}`, 3000);
  }

  /** Its folder. Where none is active, the user chooses one, unless there is no other. */
  async needed() {
    const folder = this.#current?.folder;
    if (folder && (await vscode.workspace.fs.stat(vscode.Uri.parse(folder)).then(Boolean, () => false))) return folder;
    await this.#set(undefined);
    const found = await choices(this.app, ["tokenizers"]);
    await this.choose(found.length === 1 ? found[0].uri : undefined);
    return this.#current?.folder;
  }

  async #set(tokenizer: NamedTokenizer | undefined) {
    await this.app.context.workspaceState.update(KEY, tokenizer);
    this.app.server.notify("activeTokenizer", { uri: tokenizer?.folder ?? null });
    this.#subject = undefined;
    this.#recount();
  }

  async #menu() {
    const chosen = await vscode.window.showQuickPick([
      { label: "Show the tokens", run: () => vscode.commands.executeCommand("weightlint.tokenizeSelection") },
      { label: "Choose another tokenizer…", run: () => this.choose() },
      { label: "Stop counting", run: () => this.#set(undefined) },
    ]);
    await chosen?.run();
  }

  /** One count at a time, so that they cannot overtake each other. */
  #recount() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#counting = this.#counting.then(() => this.#count());
    }, SETTLE_MS);
  }

  async #count() {
    const [editor, tokenizer] = [vscode.window.activeTextEditor, this.#current];
    if (!editor || !tokenizer || editor.document.uri.scheme === "output") {
      this.#subject = undefined;
      return this.#item.hide();
    }
    const selected = editor.selections.filter(({ isEmpty }) => !isEmpty);
    const subject = JSON.stringify([String(editor.document.uri), editor.document.version, selected]);
    if (subject === this.#subject) return;
    this.#subject = subject;
    try {
      const count = await this.app.server.request("tokenizer/count", {
        uri: tokenizer.folder,
        text: chosenText(editor),
      });
      this.#item.text = selected.length ? `${count} selected` : count;
      this.#item.tooltip = `By ${tokenizer.name}, with no special tokens added`;
    } catch (error) {
      this.#item.text = "$(warning) Tokens";
      this.#item.tooltip = (error as Failure).message;
    }
    this.#item.show();
  }
}
