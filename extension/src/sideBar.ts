// The workspace's models, adapters and tokenizers, each unfolding into its keys.
import * as vscode from "vscode";
import type { Catalog, NextPage } from "../protocol";
import { actions } from "./actions";
import type { App } from "./app";
import { decorations, failureItems, GROUPS, type Item, topItems } from "./sideBarItems";
import { type Group, workspaceRoots } from "./targets";
import { Watcher } from "./watcher";

export function registerSideBar(app: App) {
  const changed = new vscode.EventEmitter<void>();
  /** How much of each crowded folder the user has asked to see. */
  const shown: Record<string, number> = {};
  /** Nothing is asked until the view is first opened. */
  let catalog: Promise<Catalog> | undefined;

  const ask = async (): Promise<Catalog> => {
    const answer = await listWatcher.request("workspace/models", { roots: workspaceRoots(), shown });
    const value = answer.models.filter(({ severity }) => severity === "error").length;
    view.badge = { value, tooltip: `${value} with errors` };
    view.message = answer.truncated ? "This workspace has too many folders to search them all." : undefined;
    return answer;
  };
  const refresh = () => {
    catalog = undefined;
    changed.fire();
  };
  /** Most changes to a folder leave the list as it is, and a click on a row that is being drawn anew is lost. */
  const refreshIfDifferent = async () => {
    const before = catalog;
    if (!before) return;
    catalog = ask();
    const [old, now] = await Promise.allSettled([before, catalog]);
    if (JSON.stringify(old) !== JSON.stringify(now)) changed.fire();
  };
  const listWatcher = new Watcher(app.server, refreshIfDifferent);
  const rowWatcher = new Watcher(app.server, () => changed.fire());

  const groups = async () => {
    catalog ??= ask();
    return topItems(rowWatcher, await catalog);
  };
  const view = vscode.window.createTreeView<Item>("weightlint.models", {
    canSelectMany: true,
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getTreeItem: (item) => item,
      resolveTreeItem: async (_, item) => ({ ...item, tooltip: item.tooltip ?? (await item.describe?.()) }),
      getParent: (item) => item.parent,
      getChildren: async (parent) => {
        const items = await Promise.resolve(parent?.children?.() ?? groups()).catch(failureItems);
        return items.map((item) => Object.assign(item, { parent }));
      },
    },
  });

  app.command("refreshModels", refresh);
  app.command("showNextPage", ({ id, count }: NextPage) => {
    shown[id] = count;
    refresh();
  });
  app.command("openRow", async (item: Item) => {
    // A row that has a command no longer unfolds on a click by itself. Opening does not wait for that: a later click
    // could overtake it, and it fails where the list has been drawn anew meanwhile.
    view.reveal(item, { expand: true, select: false }).then(undefined, () => {});
    await vscode.commands.executeCommand(GROUPS[item.contextValue as Group].command, item.uri);
  });
  app.command("copyKey", ({ key = "" }: Item) => actions(app).copy(key));
  app.own(
    view,
    listWatcher,
    rowWatcher,
    vscode.workspace.onDidChangeWorkspaceFolders(refresh),
    vscode.window.registerFileDecorationProvider(decorations),
  );
}
