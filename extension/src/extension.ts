import type * as vscode from "vscode";
import { App } from "./app";
import { registerBinding } from "./binding";
import { registerDiff } from "./diff";
import { registerFit } from "./fit";
import { registerLastRun } from "./lastRun";
import { registerRunning } from "./running";
import { registerSetup } from "./setup";
import { registerSideBar } from "./sideBar";
import { registerTokenizer } from "./tokenizer";
import { registerWeights } from "./weights";

const FEATURES = [
  registerSetup,
  registerWeights,
  registerSideBar,
  registerTokenizer,
  registerFit,
  registerDiff,
  registerBinding,
  registerRunning,
  registerLastRun,
];

let app: App | undefined;

export function activate(context: vscode.ExtensionContext) {
  app = new App(context);
  for (const register of FEATURES) register(app);
}

export function deactivate() {
  return app?.server.stop();
}
