// Choose Python…
import { dirname, isAbsolute, relative } from "node:path";
import * as vscode from "vscode";
import {
  automaticCandidates,
  expanded,
  type Interpreter,
  probe,
  pythonEnvironments,
  pythonSetting,
  trustedFolders,
} from "./python";

const AUTOMATIC = {
  label: "$(sparkle) Automatic",
  description: "The Python extension's, a .venv in the workspace, or the one on PATH",
};
const ENTER_PATH = { label: "$(edit) Enter a path…", alwaysShow: true };

/** A new choice restarts the server by changing the setting. The same one again, as after a repair, calls `restart`. */
export async function choosePython(restart: () => void) {
  const choice = await vscode.window.showQuickPick(items(), {
    placeHolder: "The Python that weightlint runs on",
    matchOnDescription: true,
  });
  if (!choice) return;
  const path = choice === ENTER_PATH ? await askForPath() : choice.path;
  if (path === undefined) return;
  const before = pythonSetting();
  await save(path);
  if (pythonSetting() === before) restart();
}

async function items(): Promise<(vscode.QuickPickItem & { path?: string })[]> {
  const setting = pythonSetting();
  const known = (await pythonEnvironments())?.known?.map(({ path }) => path) ?? [];
  const candidates = new Set([...(await automaticCandidates()), ...known]);
  const [current, ...others] = await Promise.all([
    setting ? probe(expanded(setting)) : undefined,
    ...[...candidates].map(probe),
  ]);
  // `python` and `python3` in one folder are one choice.
  const distinct = new Map<string, Interpreter>();
  for (const interpreter of [current, ...others]) {
    if (!interpreter) continue;
    const identity = `${interpreter.version} ${dirname(interpreter.path)}`;
    if (!distinct.has(identity)) distinct.set(identity, interpreter);
  }
  const interpreters = [...distinct.values()].map(({ path, version }) => ({
    label: `Python ${version}`,
    description: path,
    detail: path === current?.path ? "In use" : undefined,
    path,
  }));
  return [{ ...AUTOMATIC, detail: setting ? undefined : "In use", path: "" }, ...interpreters, ENTER_PATH];
}

async function askForPath(): Promise<string | undefined> {
  let typed = "";
  let prompt = "A command, an interpreter's path or an environment's folder.";
  // Tried on Enter and not while typing, which would run each program whose name is typed on the way.
  for (;;) {
    const answer = await vscode.window.showInputBox({ prompt, value: typed, ignoreFocusOut: true });
    typed = answer?.trim().replace(/^"(.*)"$/, "$1") ?? "";
    if (!typed) return undefined;
    const interpreter = await probe(expanded(typed));
    if (interpreter) return interpreter.path;
    prompt = "That is not a working Python 3.10 or later. Name a command, an interpreter or an environment's folder.";
  }
}

/** A project's own environment goes in the workspace's settings, so that other projects do not get it. */
async function save(path: string) {
  const { Global, Workspace } = vscode.ConfigurationTarget;
  const settings = vscode.workspace.getConfiguration("weightlint");
  const folders = trustedFolders();
  const workspaceDecides = folders.length > 0 && settings.inspect("python")?.workspaceValue !== undefined;
  if (!path) {
    await settings.update("python", undefined, Global);
    if (workspaceDecides) await settings.update("python", undefined, Workspace);
  } else if (folders.some((folder) => isInside(path, folder))) {
    await settings.update("python", relative(folders[0], path), Workspace);
  } else {
    await settings.update("python", path, workspaceDecides ? Workspace : Global);
  }
}

function isInside(path: string, folder: string): boolean {
  const route = relative(folder, path);
  return !route.startsWith("..") && !isAbsolute(route);
}
