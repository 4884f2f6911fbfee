import * as vscode from "vscode";
import type { App } from "./app";
import { nameOf, namesOf, pickModel, type Target, uriOf } from "./targets";

export function registerFit(app: App) {
  app.command("fit", async (clicked: Target, selection?: Target[]) => {
    const chosen = uriOf(clicked) ?? (await pickModel(app, "Which weights do you want to load?"));
    if (!chosen) return;
    // Of two selected, the one that was clicked is loaded into the other.
    const others = (Array.isArray(selection) ? selection : []).map(uriOf).filter((uri) => uri !== chosen);
    const target = others.length === 1 ? others[0] : await pickModel(app, `Load ${nameOf(chosen)} into…`, ["models"]);
    if (target) await openFit(app, chosen, target);
  });
  app.command("openFit", (source: string, target: string, callable?: string) => openFit(app, source, target, callable));
}

/** With a `callable`, `target` is the user's Python file, and it is run once, now. */
export async function openFit(app: App, source: string, target: string, callable?: string) {
  const model = callable && (await run(app, target, callable));
  const names: [string, string] = callable ? [nameOf(source), callable] : namesOf(source, target);
  const id = JSON.stringify([source, target, callable]);
  app.panels.open("fit", { source, target, names, callable, model }, { title: names.join(" → "), id });
}

async function run(app: App, uri: string, name: string) {
  if (!vscode.workspace.isTrusted) throw new Error("This runs your code, so it needs a trusted workspace.");
  const options = { location: vscode.ProgressLocation.Notification, title: "Building your model…", cancellable: true };
  return vscode.window.withProgress(options, (_, token) => app.server.request("fit/run", { uri, name }, { token }));
}
