// Which file or folder a command is about.
import * as vscode from "vscode";
import type { Entry } from "../protocol";
import type { Host } from "./host";

export type Group = Entry["group"];
/** What a command is given by a link, by the Explorer or by the side bar. The palette gives nothing. */
export type Target = string | vscode.Uri | { uri: string } | undefined;

export function uriOf(target: Target): string | undefined {
  return typeof target === "string" ? target : target instanceof vscode.Uri ? target.toString() : target?.uri;
}

/** The server and VS Code escape different characters. */
function isSameUri(first: string, second: string) {
  return String(vscode.Uri.parse(first)) === String(vscode.Uri.parse(second));
}

/** What a title calls each of them. */
export function namesOf(host: Host, ...uris: string[]) {
  return host.server.request("targets/names", { uris });
}

export function workspaceRoots(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).flatMap(({ uri }) => (uri.scheme === "file" ? String(uri) : []));
}

export function choices(host: Host, groups: Group[]) {
  return host.server.request("targets/choices", { roots: workspaceRoots(), groups });
}

/** Asks for a model of the workspace or the Hub cache, or for any other on the disk. `except` is not offered. */
export async function pickModel(host: Host, title: string, groups: Group[] = ["models", "adapters"], except?: string) {
  const browse = [
    { label: "$(file) Browse for a file…", dialog: { canSelectFiles: true }, alwaysShow: true },
    { label: "$(folder) Browse for a folder…", dialog: { canSelectFolders: true }, alwaysShow: true },
  ];
  const items = choices(host, groups).then((models) => [
    ...models.filter(({ uri }) => !except || !isSameUri(uri, except)),
    ...browse,
  ]);
  const item = await vscode.window.showQuickPick(items, { placeHolder: title, matchOnDescription: true });
  if (!item || "uri" in item) return item?.uri;
  return uriOf((await vscode.window.showOpenDialog({ title, ...item.dialog }))?.[0]);
}
