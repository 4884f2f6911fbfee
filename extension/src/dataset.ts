// The commands that lead to the tokenizer panel's view of training data.
import * as vscode from "vscode";
import type { RowChoice, TrainingChoices } from "../protocol";
import type { DatasetSeed } from "../webview/dataset/DatasetTab";
import type { App } from "./app";
import { type Target, uriOf } from "./targets";
import type { ActiveTokenizer } from "./tokenizerStatus";

const SUFFIXES = ["jsonl", "ndjson", "json", "csv", "tsv", "parquet", "arrow", "gz"];
const DATA_FILE = new RegExp(`\\.(${SUFFIXES.join("|")})$`, "i");

type Open = (tokenizer: string | undefined, content: { dataset: DatasetSeed }) => Promise<void>;

export function registerDataset(app: App, active: ActiveTokenizer, open: Open) {
  // A script's offer brings its own tokenizer and settings.
  app.command("measureDataset", async (target: Target, tokenizer?: unknown, choices?: TrainingChoices) => {
    const browse = () => vscode.window.showOpenDialog({ filters: { "Training data": SUFFIXES } });
    const uri = uriOf(target ?? shownDataset() ?? (await browse())?.[0]);
    if (!uri) return;
    // From the Explorer, the second argument is the selection.
    if (typeof tokenizer === "string") await open(tokenizer, { dataset: { uri, choices } });
    else await open(await active.needed(), { dataset: { uri } });
  });
  app.command("openDatasetRow", async (target: Target, line?: unknown) => {
    const uri = uriOf(target) ?? shownDataset();
    const row = uri && (await chosenRow(uri, typeof line === "number" ? line : undefined));
    if (row) await open(await active.needed(), { dataset: { uri, row } });
  });
}

/** By its tab: a file of more than 50 MB has no document that an extension can see. */
function shownDataset() {
  const tab = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  return tab instanceof vscode.TabInputText && DATA_FILE.test(tab.uri.path) ? String(tab.uri) : undefined;
}

async function chosenRow(uri: string, line?: number): Promise<RowChoice | undefined> {
  const editor = vscode.window.visibleTextEditors.find(({ document }) => String(document.uri) === uri);
  if (editor) {
    const { lineNumber, text } = editor.document.lineAt(line ? line - 1 : editor.selection.start.line);
    return { line: lineNumber + 1, content: editor.document.isDirty ? text : undefined };
  }
  const typed = await vscode.window.showInputBox({
    prompt: "Which line? VS Code does not tell where the cursor is in a file this large.",
    validateInput: (text) => (/^[1-9]\d{0,8}$/.test(text) ? undefined : "Type a line number."),
  });
  return typed ? { line: Number(typed) } : undefined;
}
