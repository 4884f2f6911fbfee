import * as vscode from "vscode";
import type { App } from "./app";
import { openFit } from "./fit";
import { pickModel } from "./targets";

export function registerCode(app: App) {
  app.command("checkModelAgainst", async () => {
    if (!vscode.workspace.isTrusted) throw new Error("This runs the model's code, so it needs a trusted workspace.");
    const editor = vscode.window.activeTextEditor;
    if (editor?.document.uri.scheme !== "file") throw new Error("Open the Python file that defines the model.");
    const { document, selection } = editor;
    const word = document.getWordRangeAtPosition(selection.active);
    // What runs is the file on the disk.
    if (document.isDirty && !(await document.save())) return;
    const model = await app.server.request("code/definition", {
      uri: document.uri.toString(),
      line: selection.active.line,
      word: word ? document.getText(word) : "",
      roots: (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.toString()),
    });
    const source = await pickModel(app, `Weights to check against ${model.name}(), which will be run`);
    if (source) await openFit(app, source, model.uri, model.name);
  });
}
