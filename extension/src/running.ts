// Check by Running: the user picks a command, sees it, and it is dry-run in a terminal.
import { delimiter, dirname } from "node:path";
import * as vscode from "vscode";
import type { CommandChoice } from "../protocol";
import type { App } from "./app";
import { findPython, withOwnPackages } from "./python";
import { type Target, uriOf, workspaceRoots } from "./targets";

const TITLE = "Check by Running";
const SHELL = process.platform === "win32" ? ["cmd", "/d", "/c"] : ["bash", "-c"];

export function registerRunning(app: App) {
  app.command("checkByRunning", async (target: Target) => {
    requireTrust();
    const active = vscode.window.activeTextEditor?.document;
    const uri = uriOf(target) ?? (active?.languageId === "python" ? String(active.uri) : undefined);
    if (!uri?.startsWith("file:")) throw new Error("Open the Python script that loads the weights.");
    const choices = await app.server.request("runs/commands", { uri, roots: workspaceRoots() });
    const chosen = choices.length > 1 ? await pick(choices) : choices[0];
    if (chosen) await confirmAndRun(app, chosen);
  });
}

function requireTrust() {
  if (!vscode.workspace.isTrusted) throw new Error("This runs your code, so it needs a trusted workspace.");
}

async function pick(choices: readonly CommandChoice[]) {
  const items = choices.map((choice) => ({ label: choice.line, description: choice.source, choice }));
  const placeHolder = "Pick a command. You can edit it before it runs.";
  return (await vscode.window.showQuickPick(items, { title: TITLE, placeHolder }))?.choice;
}

export async function confirmAndRun(app: App, { line: proposed, folder }: CommandChoice) {
  requireTrust();
  const cwd = vscode.Uri.parse(folder).fsPath;
  const line = await vscode.window.showInputBox({
    title: TITLE,
    value: proposed,
    valueSelection: [proposed.length, proposed.length],
    prompt: `This runs your code in ${cwd}, up to its first use of a model, without weights, a GPU or saves.`,
    ignoreFocusOut: true,
  });
  if (!line?.trim()) return;
  const python = await findPython();
  const launcher = app.context.asAbsolutePath("server/launch.py");
  // `python` in the command is the interpreter that the user has chosen.
  const env = { PATH: `${dirname(python)}${delimiter}${process.env.PATH ?? ""}` };
  const words = [launcher, "run", "--dry", "--", ...SHELL, line];
  const execution = new vscode.ProcessExecution(withOwnPackages(app.context, python), words, { cwd, env });
  const task = new vscode.Task({ type: "process" }, vscode.TaskScope.Workspace, TITLE, "weightlint", execution, []);
  task.presentationOptions = { clear: true, echo: false, showReuseMessage: false };
  await vscode.tasks.executeTask(task);
}
