// The side bar's view of the last `weightlint run`: its loads, each leading to the fit panel.
import * as vscode from "vscode";
import type { LastRun, RunRow } from "../protocol";
import { actions } from "./actions";
import type { App } from "./app";
import { confirmAndRun } from "./running";
import { failureItems } from "./sideBarItems";
import { workspaceRoots } from "./targets";
import { Watcher } from "./watcher";

const COLORS = { error: "list.errorForeground", warning: "list.warningForeground", info: "descriptionForeground" };

interface Item extends vscode.TreeItem {
  row?: RunRow;
}

export function registerLastRun(app: App) {
  const changed = new vscode.EventEmitter<void>();
  const watcher = new Watcher(app.server, () => changed.fire());
  const lastRun = () => watcher.request("runs/last", { roots: workspaceRoots() });

  const items = async () => {
    const run = await lastRun();
    return run ? [commandItem(run), ...run.rows.map((row) => rowItem(run, row))] : [];
  };
  const view = vscode.window.createTreeView<Item>("weightlint.lastRun", {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getTreeItem: (item) => item,
      getChildren: () => items().catch(failureItems),
    },
  });

  app.command("runAgain", async () => {
    const run = await lastRun();
    if (run) await confirmAndRun(app, run.command);
  });
  app.command("showRunLine", ({ row }: Item) => row?.script && actions(app).openLine(row.script, row.line));
  app.command("openSeenLoad", async (root: string, number: number) => {
    const load = await app.server.request("runs/seen_load", { root, number });
    app.panels.open("fit", load, { title: load.title, id: JSON.stringify([load.source, load.target, load.rules]) });
  });
  app.own(
    view,
    watcher,
    view.onDidChangeVisibility(({ visible }) => watcher.setEager(visible)),
  );
}

function commandItem({ command, is_dry, rows }: LastRun): Item {
  return {
    label: command.line,
    description: [is_dry && "dry run", !rows.length && "no load was seen"].filter(Boolean).join(" · "),
    tooltip: `${command.line}\nClick to dry-run it again.`,
    iconPath: new vscode.ThemeIcon("terminal"),
    command: { title: "Run Again", command: "weightlint.runAgain" },
  };
}

function rowItem({ root }: LastRun, row: RunRow): Item {
  const { label, description, tooltip, severity, load } = row;
  const color = new vscode.ThemeColor(severity ? COLORS[severity] : "testing.iconPassed");
  return {
    row,
    label,
    description,
    tooltip,
    contextValue: row.script ? "inCode" : undefined,
    iconPath: new vscode.ThemeIcon(severity ?? "pass", color),
    command:
      load === undefined || load === null
        ? { title: "Show in Code", command: "weightlint.showRunLine", arguments: [{ row }] }
        : { title: "Open", command: "weightlint.openSeenLoad", arguments: [root, load] },
  };
}
