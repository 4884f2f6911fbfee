// The read-only editor of weight files, and the commands that lead to it.
import * as vscode from "vscode";
import { actions } from "./actions";
import type { App } from "./app";
import { noticeEditor } from "./diff";
import { namesOf, pickModel, type Target, uriOf } from "./targets";

/** The first is the default for its files. The second is on offer for those that are weights only at times. */
const EDITORS = ["weightlint.weights", "weightlint.otherWeights"];

export function registerWeights(app: App) {
  const provider: vscode.CustomReadonlyEditorProvider = {
    openCustomDocument: (uri) => ({ uri, dispose() {} }),
    resolveCustomEditor({ uri }, panel) {
      app.panels.attach(panel, { name: "weights", id: String(uri), props: { uri: String(uri) } });
      void noticeEditor(app, uri);
    },
  };
  const options = { webviewOptions: { retainContextWhenHidden: true }, supportsMultipleEditorsPerDocument: true };
  app.own(...EDITORS.map((editor) => vscode.window.registerCustomEditorProvider(editor, provider, options)));

  app.command("inspect", async (target: Target) => {
    const uri = uriOf(target) ?? (await pickModel(app, "Weights to inspect"));
    if (uri) await inspect(app, uri);
  });
  app.command("inspectHub", async () => {
    const prompt = "A model on the Hugging Face Hub. Its headers are read, and nothing is downloaded.";
    const typed = (await vscode.window.showInputBox({ prompt, placeHolder: "OWNER/NAME or OWNER/NAME/FILE" }))?.trim();
    // Also as it is pasted from a browser.
    const model = typed?.replace(/^(hf:\/\/|https:\/\/(huggingface|hf)\.co\/)|\/(blob|resolve|tree)\/main\b|\?.*/g, "");
    if (model) await inspect(app, `hf://${model}`);
  });
  app.command("copySummary", async (target: Target) => {
    const shown = app.panels.active?.name === "weights" ? (app.panels.active.props as Target) : undefined;
    const uri = uriOf(target ?? shown) ?? (await pickModel(app, "Weights to summarize"));
    if (uri) await actions(app).copy((await app.server.request("weights/overview", { uri })).text);
  });
  app.command("reopenWith", () => vscode.commands.executeCommand("workbench.action.reopenWithEditor"));
  app.command("reopenAsText", () => vscode.commands.executeCommand("workbench.action.reopenTextEditor"));
}

/** Only a file can have an editor. A folder or a Hub model gets the same page in a panel. */
async function inspect(app: App, uri: string) {
  const location = vscode.Uri.parse(uri);
  const status =
    location.scheme === "file" && (await vscode.workspace.fs.stat(location).then(undefined, () => undefined));
  if (status && status.type & vscode.FileType.File) {
    await vscode.commands.executeCommand("vscode.openWith", location, EDITORS[0]);
  } else {
    const [title] = await namesOf(app, uri);
    app.panels.open("weights", { uri }, { title });
  }
}
