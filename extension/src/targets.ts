// Which file or folder a command is about.
import * as vscode from "vscode";
import type { Entry } from "../protocol";
import type { App } from "./app";

export type Group = Entry["group"];
/** What a command is given by a link, by the Explorer or by the side bar. The palette gives nothing. */
export type Target = string | vscode.Uri | { uri: string } | undefined;

export function uriOf(target: Target): string | undefined {
  return typeof target === "string" ? target : target instanceof vscode.Uri ? target.toString() : target?.uri;
}

/** The last part of a URI, for a tab's title. */
export function nameOf(uri: string): string {
  return vscode.Uri.parse(uri).path.replace(/\/$/, "").split("/").at(-1) || uri;
}

/** Two files of one name, as a trainer's checkpoints are, go by their folders too. */
export function namesOf(a: string, b: string): [string, string] {
  const withFolder = (uri: string) => vscode.Uri.parse(uri).path.split("/").filter(Boolean).slice(-2).join("/");
  const name = nameOf(a) === nameOf(b) ? withFolder : nameOf;
  return [name(a), name(b)];
}

export function workspaceModels(app: App) {
  const roots = (vscode.workspace.workspaceFolders ?? [])
    .map(({ uri }) => uri)
    .filter(({ scheme }) => scheme === "file");
  return app.server.request("workspace/models", { roots: roots.map(String) });
}

/** Asks for one of the workspace's models, or for any other on the disk. */
export async function pickModel(app: App, title: string, groups: Group[] = ["models", "adapters"]) {
  const browse = [
    { label: "$(file) Browse for a file…", dialog: { canSelectFiles: true }, alwaysShow: true },
    { label: "$(folder) Browse for a folder…", dialog: { canSelectFolders: true }, alwaysShow: true },
  ];
  const items = workspaceModels(app).then(({ models }) => [
    ...models
      .filter(({ group }) => groups.includes(group))
      .map(({ label, description, uri }) => ({ label, description, uri })),
    ...browse,
  ]);
  const item = await vscode.window.showQuickPick(items, { placeHolder: title, matchOnDescription: true });
  if (!item || "uri" in item) return item?.uri;
  return uriOf((await vscode.window.showOpenDialog({ title, ...item.dialog }))?.[0]);
}
