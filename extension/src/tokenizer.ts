// The commands that lead to the tokenizer panel.
import * as vscode from "vscode";
import type { Seed } from "../webview/tokenizer/TokenizerPanel";
import type { App } from "./app";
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
  app.command("openDatasetRow", async () => {
    const editor = vscode.window.activeTextEditor;
    if (!editor) return;
    const { lineNumber, text } = editor.document.lineAt(editor.selection.start);
    const row = { dataset: String(editor.document.uri), line: lineNumber + 1, content: text };
    const content = await app.server.request("dataset/row", row);
    await open(await active.needed(), content);
  });
  app.command("measureDataset", async (target: Target) => {
    // A file too large for the editor has a tab, but no document.
    const tab = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
    const shown = tab instanceof vscode.TabInputText && /\.jsonl$/i.test(tab.uri.path) ? tab.uri : undefined;
    const browse = () => vscode.window.showOpenDialog({ filters: { "JSON Lines": ["jsonl"] } });
    const dataset = uriOf(target ?? shown ?? (await browse())?.[0]);
    if (dataset) await open(await active.needed(), { dataset });
  });
}
