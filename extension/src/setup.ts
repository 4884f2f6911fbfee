// Starting the server on the right Python, with the packages that it needs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rm } from "node:fs/promises";
import { homedir } from "node:os";
import * as vscode from "vscode";
import type { Failure } from "../messages";
import type { App } from "./app";
import { findPython, ownEnvironment, pythonEnvironments, pythonSetting } from "./python";
import { choosePython } from "./pythonPicker";
import { SHOW_LOG } from "./status";

export function registerSetup(app: App) {
  const restart = () => app.server.restart();
  app.command("restart", restart);
  app.command("showLog", () => app.server.log.show());
  app.command("choosePython", () => choosePython(restart));
  app.command("installPackages", (module?: string) => install(app, module));
  app.command("removePackages", async () => {
    await app.server.stop();
    await rm(app.context.globalStorageUri.fsPath, { recursive: true, force: true, maxRetries: 5 }).finally(restart);
    void vscode.window.showInformationMessage("The packages that weightlint installed are removed.");
  });
  const followPythonExtension = async () => {
    const environments = await pythonEnvironments();
    if (environments) app.own(environments.onDidChangeActiveEnvironmentPath(() => pythonSetting() || restart()));
  };
  app.own(
    vscode.workspace.onDidChangeConfiguration(
      (change) => change.affectsConfiguration("weightlint.python") && restart(),
    ),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidGrantWorkspaceTrust(followPythonExtension),
  );
  void followPythonExtension();
}

async function install(app: App, module = "") {
  const python = await findPython();
  const detail = `They are downloaded from your package index into an environment of weightlint's own. ${python} stays as it is.`;
  const question = `Install ${module ? `${module} and the other packages` : "the packages"} that weightlint needs?`;
  if (!(await vscode.window.showInformationMessage(question, { modal: true, detail }, "Install"))) return;

  const options = { location: vscode.ProgressLocation.Notification, title: "Installing", cancellable: true };
  await vscode.window.withProgress(options, async (progress, token) => {
    const args = [app.context.asAbsolutePath("server/install.py"), ownEnvironment(app.context, python), module];
    const child = spawn(python, args, { cwd: homedir() });
    token.onCancellationRequested(() => child.stdin.end());
    let last = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text: string) => {
        app.server.log.info(text.trimEnd());
        last = text.trim().split("\n").at(-1) || last;
        progress.report({ message: last.trim().slice(0, 60) });
      });
    }
    const [status] = await once(child, "close");
    if (token.isCancellationRequested) throw new vscode.CancellationError();
    if (status !== 0)
      throw { message: `The packages could not be installed. ${last}`, remedy: SHOW_LOG } satisfies Failure;
  });
  app.server.restart();
}
