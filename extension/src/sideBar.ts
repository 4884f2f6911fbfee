// The workspace's models, adapters and tokenizers, each unfolding into its keys.
import * as vscode from "vscode";
import type { Failure } from "../messages";
import type { Catalog, Entry, NextPage, Row } from "../protocol";
import { actions } from "./actions";
import type { App } from "./app";
import { type Group, workspaceRoots } from "./targets";
import { Watcher } from "./watcher";

const GROUPS: Record<Group, { title: string; icon: string; command: string }> = {
  models: { title: "Models", icon: "database", command: "weightlint.inspect" },
  adapters: { title: "Adapters", icon: "plug", command: "weightlint.inspect" },
  tokenizers: { title: "Tokenizers", icon: "symbol-string", command: "weightlint.openTokenizer" },
};
/** Rows are decorated under a scheme of their own, or the Explorer's badges and ours would mix. */
const SCHEME = "weightlint-problem";
const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;

interface Item extends vscode.TreeItem {
  uri?: string;
  key?: string;
  parent?: Item;
  children?(): Item[] | Promise<Item[]>;
}

export function registerSideBar(app: App) {
  const changed = new vscode.EventEmitter<void>();
  const refresh = () => changed.fire();
  const watcher = new Watcher(app.server, refresh);
  /** How much of each crowded folder the user has asked to see. */
  const shown: Record<string, number> = {};

  const groups = async (): Promise<Item[]> => {
    const catalog = await watcher.request("workspace/models", { roots: workspaceRoots(), shown });
    const { models, truncated } = catalog;
    const value = models.filter(({ severity }) => severity === "error").length;
    view.badge = { value, tooltip: `${value} with errors` };
    view.message = truncated ? "This workspace has too many folders to search them all." : undefined;
    return Object.entries(GROUPS).flatMap(([id, { title }]) => {
      const items = groupItems(app, catalog, id);
      return items.length ? [{ id, label: title, collapsibleState: Expanded, children: () => items }] : [];
    });
  };
  const view = vscode.window.createTreeView<Item>("weightlint.models", {
    canSelectMany: true,
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getTreeItem: (item) => item,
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
    watcher,
    vscode.workspace.onDidChangeWorkspaceFolders(refresh),
    vscode.window.registerFileDecorationProvider({
      provideFileDecoration: ({ scheme, path }) =>
        scheme === SCHEME ? { badge: "!", color: problemColour(path) } : null,
    }),
  );
}

function problemColour(severity: string) {
  return new vscode.ThemeColor(`list.${severity}Foreground`);
}

/** The group's models, with each crowded folder's next page after the last of its rows. */
function groupItems(app: App, { models, next_pages }: Catalog, group: string): Item[] {
  const pages = next_pages.filter((page) => page.group === group);
  const pagesAt = (position: number) => pages.filter((page) => page.position === position).map(nextPageItem);
  const items = pagesAt(0);
  for (const [index, entry] of models.entries()) {
    if (entry.group === group) items.push(modelItem(app, entry));
    items.push(...pagesAt(index + 1));
  }
  return items;
}

function nextPageItem(page: NextPage): Item {
  return {
    id: `${page.group} ${page.id} ${page.count}`,
    label: page.label,
    description: page.description,
    iconPath: new vscode.ThemeIcon("ellipsis"),
    command: { title: "Show More", command: "weightlint.showNextPage", arguments: [page] },
  };
}

function modelItem(app: App, { uri, label, description, tooltip, group, severity }: Entry): Item {
  const { icon } = GROUPS[group];
  const item: Item = {
    id: `${group} ${uri}`,
    uri,
    label,
    description,
    tooltip,
    contextValue: group,
    iconPath: severity ? new vscode.ThemeIcon(severity, problemColour(severity)) : new vscode.ThemeIcon(icon),
    resourceUri: severity ? vscode.Uri.from({ scheme: SCHEME, path: severity }) : undefined,
    collapsibleState: Collapsed,
    children: async () =>
      group === "tokenizers"
        ? (await app.server.request("weights/special_tokens", { uri })).rows.map(rowItem)
        : keyItems(app, uri, []),
  };
  item.command = { title: "Open", command: "weightlint.openRow", arguments: [item] };
  return item;
}

async function keyItems(app: App, uri: string, ids: string[]): Promise<Item[]> {
  const { rows, note } = await app.server.request("weights/branch", { uri, ids });
  const more = { label: note, command: { title: "Open", command: "weightlint.inspect", arguments: [uri] } };
  return [
    ...rows.map((row) => ({ ...rowItem(row), children: () => keyItems(app, uri, [...ids, row.id]) })),
    ...(note ? [more] : []),
  ];
}

function rowItem({ key, label, repeats, cells, open }: Row): Item {
  return {
    key,
    label: repeats ? `${label} ${repeats}` : label,
    description: cells.filter(Boolean).join(" · "),
    tooltip: key,
    contextValue: "key",
    collapsibleState: open === undefined ? None : Collapsed,
  };
}

function failureItems({ message, remedy }: Failure): Item[] {
  const command = remedy && { ...remedy, arguments: [remedy.argument] };
  return [{ label: message, tooltip: message, iconPath: new vscode.ThemeIcon("error"), command }];
}
