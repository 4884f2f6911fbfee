// Which Python the server runs on.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";
import type { Failure } from "../messages";

const IN_ENVIRONMENT = process.platform === "win32" ? "Scripts/python.exe" : "bin/python";
const PROBE = `import json, sys
assert sys.version_info >= (3, 10)
print(json.dumps({"path": sys.executable, "version": sys.version.split()[0]}))`;
const CHOOSE = { title: "Choose Python…", command: "weightlint.choosePython" };

export interface Interpreter {
  path: string;
  version: string;
}

interface PythonExtension {
  environments?: {
    known?: readonly { path: string }[];
    getActiveEnvironmentPath(): { path: string };
    onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
  };
}

/** The Python extension's. Not in Restricted Mode, where its choice may be a program that came with the workspace. */
export async function pythonEnvironments() {
  const extension = vscode.workspace.isTrusted && vscode.extensions.getExtension<PythonExtension>("ms-python.python");
  const api = extension ? await extension.activate().then(undefined, () => undefined) : undefined;
  return api?.environments;
}

export function pythonSetting(): string {
  return vscode.workspace.getConfiguration("weightlint").get("python", "").trim();
}

/** None in Restricted Mode, where nothing of the workspace's may run. */
export function trustedFolders(): string[] {
  return vscode.workspace.isTrusted ? (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath) : [];
}

/** What is tried in turn when the setting is empty. */
export async function automaticCandidates(): Promise<string[]> {
  const active = (await pythonEnvironments())?.getActiveEnvironmentPath().path;
  const inWorkspace = trustedFolders().flatMap((folder) => [join(folder, ".venv"), join(folder, "venv")]);
  return [...(active ? [active] : []), ...inWorkspace, "python3", "python", "py"];
}

/** The interpreter of the setting, or else the first that works of the Python extension's, a `.venv`'s and PATH's. */
export async function findPython(): Promise<string> {
  const setting = pythonSetting();
  for (const candidate of setting ? [expanded(setting)] : await automaticCandidates()) {
    const interpreter = await probe(candidate);
    if (interpreter) return interpreter.path;
  }
  const message = setting
    ? `The setting weightlint.python names \`${setting}\`, which is not a working Python 3.10 or later.`
    : "weightlint needs Python 3.10 or later, and found none.";
  throw { message, remedy: CHOOSE } satisfies Failure;
}

/** The command or the full path that a value of the setting stands for. */
export function expanded(setting: string): string {
  const folder = trustedFolders()[0] ?? homedir();
  const path = setting.replace(/^(~|\$\{userHome\})/, homedir).replace(/^\$\{workspaceFolder\}/, () => folder);
  return /[/\\]/.test(path) || existsSync(join(folder, path, IN_ENVIRONMENT)) ? resolve(folder, path) : path;
}

/** The real interpreter behind a command, a shim or an environment's folder, if it is new enough. */
export async function probe(candidate: string): Promise<Interpreter | undefined> {
  const inside = resolve(homedir(), candidate, IN_ENVIRONMENT);
  const command = /[/\\]/.test(candidate) && existsSync(inside) ? inside : candidate;
  return promisify(execFile)(command, ["-I", "-c", PROBE], { cwd: homedir(), timeout: 20_000 })
    .then(({ stdout }) => JSON.parse(stdout))
    .catch(() => undefined);
}

/** Where the extension installs what `python` lacks. */
export function ownEnvironment(context: vscode.ExtensionContext, python: string): string {
  return join(context.globalStorageUri.fsPath, createHash("sha256").update(python).digest("hex").slice(0, 12));
}

/** The interpreter of that environment, where there is one. It sees the packages of `python` too. */
export function withOwnPackages(context: vscode.ExtensionContext, python: string): string {
  const own = join(ownEnvironment(context, python), IN_ENVIRONMENT);
  return existsSync(own) ? own : python;
}
