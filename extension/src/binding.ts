// "Bind this load: Other file…": the quick fix whose file the user picks.
import * as vscode from "vscode";
import type { App } from "./app";

/** Where the server wants the comment: on a new line, between an indent and a line end. */
interface Binding {
  uri: string;
  line: number;
  before: string;
  after: string;
  root: string;
  takesFolder: boolean;
}

export function registerBinding(app: App) {
  app.command("bindLoad", async ({ uri, line, before, after, root, takesFolder }: Binding) => {
    const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
    const { version } = document;
    const [chosen] =
      (await vscode.window.showOpenDialog({
        title: "Bind this load",
        defaultUri: vscode.Uri.parse(root),
        canSelectFiles: !takesFolder,
        canSelectFolders: takesFolder,
      })) ?? [];
    if (!chosen) return;
    const comment = await app.server.request("code/binding", { uri: String(chosen), root });
    if (document.version !== version) throw new Error("The code changed meanwhile. Use the quick fix again.");
    const edit = new vscode.WorkspaceEdit();
    edit.insert(document.uri, new vscode.Position(line, 0), before + comment + after);
    await vscode.workspace.applyEdit(edit);
  });
}
