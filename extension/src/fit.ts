// The commands that lead to the fit panel.
import * as vscode from "vscode";
import type { App } from "./app";
import { namesOf, pickModel, type Target, uriOf, workspaceRoots } from "./targets";

export function registerFit(app: App) {
  app.command("fit", async (clicked: Target, selection?: Target[]) => {
    const source = uriOf(clicked) ?? (await pickModel(app, "Which weights do you want to load?"));
    if (!source) return;
    // Of two selected, the one that was clicked is loaded into the other.
    const others = (Array.isArray(selection) ? selection : []).map(uriOf).filter((uri) => uri !== source);
    const ask = async () => pickModel(app, `Load ${await namesOf(app, source)} into…`, ["models"], source);
    const target = others.length === 1 ? others[0] : await ask();
    if (target) await openFit(app, source, target);
  });
  app.command("checkModelAgainst", async () => {
    const model = await modelAtCursor(app);
    const source = await pickModel(app, `Weights to check against ${model.name}(), which will be run`);
    if (source) await openFit(app, source, model.uri, model.name);
  });
  app.command("openFit", (source: string, target: string, callable?: string) => openFit(app, source, target, callable));
}

async function modelAtCursor(app: App) {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file") throw new Error("Open the Python file that defines the model.");
  const { document, selection } = editor;
  const word = document.getWordRangeAtPosition(selection.active);
  // What runs is the file on the disk.
  if (document.isDirty && !(await document.save())) throw new vscode.CancellationError();
  return app.server.request("code/definition", {
    uri: String(document.uri),
    line: selection.active.line,
    word: word ? document.getText(word) : "",
    roots: workspaceRoots(),
  });
}

/** With a `callable`, `target` is the user's Python file, and it is run once, now. */
async function openFit(app: App, source: string, target: string, callable?: string) {
  const model = callable && (await run(app, target, callable, source));
  const [from, to] = await namesOf(app, source, target);
  const title = `${from} → ${callable ?? to}`;
  const id = JSON.stringify([source, target, callable]);
  app.panels.open("fit", { title, source, target, callable, model }, { title, id });
}

async function run(app: App, uri: string, name: string, source: string) {
  if (!vscode.workspace.isTrusted) throw new Error("This runs your code, so it needs a trusted workspace.");
  const options = { location: vscode.ProgressLocation.Notification, title: "Building your model…", cancellable: true };
  return vscode.window.withProgress(options, (_, token) =>
    app.server.request("fit/run", { uri, name, source }, { token }),
  );
}
