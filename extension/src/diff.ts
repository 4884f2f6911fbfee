// The commands that lead to the diff panel.
import { posix } from "node:path";
import * as vscode from "vscode";
import type { App } from "./app";
import { namesOf, pickModel, type Target, uriOf } from "./targets";

export function registerDiff(app: App) {
  let selected: string | undefined;
  app.command("compare", (target: Target, selection?: Target[]) =>
    selection?.length === 2 ? compare(app, ...selection.map(uriOf)) : compare(app, uriOf(target)),
  );
  app.command("selectForCompare", (target: Target) => {
    selected = uriOf(target);
    return vscode.commands.executeCommand("setContext", "weightlint.selectedForCompare", Boolean(selected));
  });
  app.command("compareWithSelected", (target: Target) => compare(app, selected, uriOf(target)));
}

async function compare(app: App, first?: string, second?: string) {
  const a = first ?? (await pickModel(app, "Compare: the earlier weights"));
  const b = a && (second ?? (await pickModel(app, `Compare ${await namesOf(app, a)} with`)));
  if (!a || !b) return;
  const names = await namesOf(app, a, b);
  app.panels.open("diff", { title: names.join(" → "), a, b }, { title: names.join(" ↔ ") });
}

let firstHalf: { label: string; uri: vscode.Uri } | undefined;

/**
 * Told of each weights editor that opens. VS Code's own Compare puts two of them in one tab, of no known kind,
 * and that tab is replaced by a comparison of their values.
 */
export async function noticeEditor(app: App, uri: vscode.Uri) {
  const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
  if (!tab || tab.input || !tab.label.includes(" ↔ ") || uri.scheme !== "file") return;
  const other = firstHalf?.label === tab.label && firstHalf.uri;
  firstHalf = other ? undefined : { label: tab.label, uri };
  if (!other) return;
  // The halves open in no fixed order. Where the tab's label cannot tell them apart, the older file goes first.
  const [one, two] = [other, uri].map(({ path }) => posix.basename(path));
  const times = await Promise.all([other, uri].map(async (file) => (await vscode.workspace.fs.stat(file)).mtime));
  const inOrder = one === two ? times[0] <= times[1] : tab.label.startsWith(`${one} ↔`);
  if (vscode.window.tabGroups.activeTabGroup.activeTab?.label !== tab.label) return;
  await vscode.commands.executeCommand("workbench.action.closeActiveEditor");
  await compare(app, ...(inOrder ? [other, uri] : [uri, other]).map(String));
}
