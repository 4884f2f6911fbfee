// The side bar's rows.
import * as vscode from "vscode";
import type { Failure } from "../messages";
import type { Catalog, Entry, NextPage, Row } from "../protocol";
import type { Group } from "./targets";
import type { Watcher } from "./watcher";

export const GROUPS: Record<Group, { title: string; icon: string; command: string }> = {
  models: { title: "Models", icon: "database", command: "weightlint.inspect" },
  adapters: { title: "Adapters", icon: "plug", command: "weightlint.inspect" },
  tokenizers: { title: "Tokenizers", icon: "symbol-string", command: "weightlint.openTokenizer" },
};
/** Rows are decorated under a scheme of their own, or the Explorer's badges and ours would mix. */
const SCHEME = "weightlint-problem";
const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;

export interface Item extends vscode.TreeItem {
  uri?: string;
  key?: string;
  parent?: Item;
  /** Its tooltip, where that must be asked for. */
  describe?(): Promise<string>;
  children?(): Item[] | Promise<Item[]>;
}

export const decorations: vscode.FileDecorationProvider = {
  provideFileDecoration: ({ scheme, path }) => (scheme === SCHEME ? { badge: "!", color: problemColor(path) } : null),
};

/** The groups that have rows. What a row reads later, it asks through `watcher`. */
export function topItems(watcher: Watcher, catalog: Catalog): Item[] {
  return Object.entries(GROUPS).flatMap(([id, { title }]) => {
    const items = groupItems(watcher, catalog, id);
    return items.length ? [{ id, label: title, collapsibleState: Expanded, children: () => items }] : [];
  });
}

function problemColor(severity: string) {
  return new vscode.ThemeColor(`list.${severity}Foreground`);
}

/** The group's models, with each crowded folder's next page after the last of its rows. */
function groupItems(watcher: Watcher, { models, next_pages }: Catalog, group: string): Item[] {
  const pages = next_pages.filter((page) => page.group === group);
  const pagesAt = (position: number) => pages.filter((page) => page.position === position).map(nextPageItem);
  const items = pagesAt(0);
  for (const [index, entry] of models.entries()) {
    if (entry.group === group) items.push(modelItem(watcher, entry));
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

function modelItem(watcher: Watcher, { uri, label, description, tooltip, group, severity }: Entry): Item {
  const { icon } = GROUPS[group];
  const item: Item = {
    id: `${group} ${uri}`,
    uri,
    label,
    description,
    describe: async () => {
      // What cannot be read has its cause among the row's faults.
      const details = await watcher.request("workspace/details", { uri, group }).catch(() => "");
      return `${tooltip}\n${details}`.trim();
    },
    contextValue: group,
    iconPath: severity ? new vscode.ThemeIcon(severity, problemColor(severity)) : new vscode.ThemeIcon(icon),
    resourceUri: severity ? vscode.Uri.from({ scheme: SCHEME, path: severity }) : undefined,
    collapsibleState: Collapsed,
    children: async () =>
      group === "tokenizers"
        ? (await watcher.request("weights/special_tokens", { uri })).rows.map(rowItem)
        : keyItems(watcher, uri, []),
  };
  item.command = { title: "Open", command: "weightlint.openRow", arguments: [item] };
  return item;
}

async function keyItems(watcher: Watcher, uri: string, ids: string[]): Promise<Item[]> {
  const { rows, note } = await watcher.request("weights/branch", { uri, ids });
  const more = { label: note, command: { title: "Open", command: "weightlint.inspect", arguments: [uri] } };
  return [
    ...rows.map((row) => ({ ...rowItem(row), children: () => keyItems(watcher, uri, [...ids, row.id]) })),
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

export function failureItems({ message, remedy }: Failure): Item[] {
  const command = remedy && { ...remedy, arguments: [remedy.argument] };
  return [{ label: message, tooltip: message, iconPath: new vscode.ThemeIcon("error"), command }];
}
