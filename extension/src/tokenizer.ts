// The commands that lead to the tokenizer panel.
import * as vscode from "vscode";
import type { Seed } from "../webview/tokenizer/TokenizerPanel";
import type { App } from "./app";
import { registerDataset } from "./dataset";
import { pickModel, type Target, uriOf } from "./targets";
import { ActiveTokenizer, chosenText } from "./tokenizerStatus";

export function registerTokenizer(app: App) {
  const active = new ActiveTokenizer(app);

  const open = async (uri: string | undefined, content?: Omit<Seed, "at">) => {
    if (!uri) return;
    const { folder, name } = await app.server.request("tokenizer/identify", { uri });
    const props = { uri: folder, seed: content && { ...content, at: Date.now() } };
    app.panels.open("tokenizer", props, { title: `Tokenizer: ${name}`, id: folder, beside: Boolean(content) });
  };

  app.command("openTokenizer", async (target: Target) =>
    open(uriOf(target) ?? (await pickModel(app, "Tokenizer to open", ["tokenizers"]))),
  );
  app.command("chooseTokenizer", (target: Target) => active.choose(uriOf(target)));
  app.command("tokenizeSelection", async () => {
    const editor = vscode.window.activeTextEditor;
    if (editor) await open(await active.needed(), { text: chosenText(editor) });
  });
  registerDataset(app, active, open);
}
