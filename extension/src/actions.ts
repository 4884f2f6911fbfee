import * as vscode from "vscode";
import type { TrainingChoices } from "../protocol";
import { type Host, inert } from "./host";
import { type Group, pickModel } from "./targets";

export type Actions = ReturnType<typeof actions>;

/** What a panel can have the host do. Files are URIs, and a dismissed dialog gives nothing. */
export function actions(host: Host) {
  return {
    async copy(text: string) {
      await vscode.env.clipboard.writeText(text);
      vscode.window.setStatusBarMessage("Copied", 2000);
    },
    /** As text, at a line that counts from 1: where it is open already, or else beside the panel. */
    async openLine(uri: string, line = 1) {
      const selection = new vscode.Range(line - 1, 0, line - 1, 0);
      const file = vscode.Uri.parse(uri);
      const holder = vscode.window.tabGroups.all.find(({ tabs }) =>
        tabs.some(({ input }) => input instanceof vscode.TabInputText && String(input.uri) === String(file)),
      );
      const viewColumn = holder?.viewColumn ?? vscode.ViewColumn.Beside;
      // Not `showTextDocument`, which refuses a file of more than 50 MB.
      await vscode.commands.executeCommand("vscode.open", file, { selection, viewColumn });
    },
    /** One of this extension's own commands. */
    async command(name: string, ...args: unknown[]) {
      if (name.startsWith("weightlint.")) await vscode.commands.executeCommand(name, ...args);
    },
    /** The squiggles in a data set's own editor follow what its panel is set to. */
    shareChoices(uri: string, tokenizer: string, choices: TrainingChoices) {
      host.server.notify("trainingChoices", { uri, tokenizer, choices });
    },
    notify(message: string) {
      void vscode.window.showInformationMessage(inert(message));
    },
    pickModel: (title: string, groups: Group[]) => pickModel(host, title, groups),
    /** Asks where to write. The dialog gives a file that exists only once the user has agreed to replace it. */
    async pickNewFile(title: string, suggestion: string) {
      const chosen = await vscode.window.showSaveDialog({ title, defaultUri: vscode.Uri.parse(suggestion) });
      if (!chosen) return undefined;
      const replace = await vscode.workspace.fs.stat(chosen).then(
        () => true,
        () => false,
      );
      return { out: chosen.toString(), replace };
    },
  };
}
