import * as vscode from "vscode";
import type { App } from "./app";
import { nameOf, pickModel, type Target, uriOf } from "./targets";

export function registerDiff(app: App) {
  let selected: string | undefined;

  const compare = async (first?: string, second?: string) => {
    const a = first ?? (await pickModel(app, "Compare: the earlier weights"));
    const b = a && (second ?? (await pickModel(app, `Compare ${nameOf(a)} with`)));
    if (a && b) app.panels.open("diff", { a, b }, { title: `${nameOf(a)} ↔ ${nameOf(b)}` });
  };

  app.command("compare", (target: Target, selection?: Target[]) =>
    selection?.length === 2 ? compare(...selection.map(uriOf)) : compare(uriOf(target)),
  );
  app.command("selectForCompare", (target: Target) => {
    selected = uriOf(target);
    return vscode.commands.executeCommand("setContext", "weightlint.selectedForCompare", Boolean(selected));
  });
  app.command("compareWithSelected", (target: Target) => compare(selected, uriOf(target)));
}
