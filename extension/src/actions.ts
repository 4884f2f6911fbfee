import * as vscode from "vscode";
import { type App, inert } from "./app";
import { type Group, pickModel } from "./targets";

export type Actions = ReturnType<typeof actions>;

/** What a panel can have the host do. Files are URIs, and a dismissed dialog gives nothing. */
export function actions(app: App) {
  return {
    async copy(text: string) {
      await vscode.env.clipboard.writeText(text);
      vscode.window.setStatusBarMessage("Copied", 2000);
    },
    /** As text, at a line that counts from 1. */
    async openLine(uri: string, line = 1) {
      const selection = new vscode.Range(line - 1, 0, line - 1, 0);
      await vscode.window.showTextDocument(vscode.Uri.parse(uri), { selection, viewColumn: vscode.ViewColumn.Beside });
    },
    /** One of this extension's own commands. */
    async command(name: `weightlint.${string}` | string, ...args: unknown[]) {
      if (name.startsWith("weightlint.")) await vscode.commands.executeCommand(name, ...args);
    },
    notify(message: string) {
      void vscode.window.showInformationMessage(inert(message));
    },
    pickModel: (title: string, groups: Group[]) => pickModel(app, title, groups),
    /** Asks where to write a new file. */
    async pickNewFile(title: string, suggestion: string) {
      const chosen = await vscode.window.showSaveDialog({ title, defaultUri: vscode.Uri.parse(suggestion) });
      return chosen?.toString();
    },
  };
}
