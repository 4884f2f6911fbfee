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
    const row = await chosenRow();
    const content = row && (await app.server.request("dataset/row", row));
    if (content) await open(await active.needed(), content);
  });
  app.command("measureDataset", async (target: Target) => {
    const browse = () => vscode.window.showOpenDialog({ filters: { "JSON Lines": ["jsonl"] } });
    const dataset = uriOf(target ?? shownDataset() ?? (await browse())?.[0]);
    if (dataset) await open(await active.needed(), { dataset });
  });
}

/** By its tab: a file of more than 50 MB has no document that an extension can see. */
function shownDataset() {
  const tab = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  return tab instanceof vscode.TabInputText && /\.jsonl$/i.test(tab.uri.path) ? String(tab.uri) : undefined;
}

async function chosenRow() {
  const [dataset, editor] = [shownDataset(), vscode.window.activeTextEditor];
  if (!dataset) return undefined;
  if (editor && String(editor.document.uri) === dataset) {
    const { lineNumber, text } = editor.document.lineAt(editor.selection.start);
    return { dataset, line: lineNumber + 1, content: text };
  }
  const line = await vscode.window.showInputBox({
    prompt: "Which line? VS Code does not tell where the cursor is in a file this large.",
    validateInput: (typed) => (/^[1-9]\d{0,8}$/.test(typed) ? undefined : "Type a line number."),
  });
  return line ? { dataset, line: Number(line) } : undefined;
}
