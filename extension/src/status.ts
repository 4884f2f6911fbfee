// Whether the server has started, and why not.
import * as vscode from "vscode";
import type { Failure } from "../messages";

export const SHOW_LOG = { title: "Show Log", command: "weightlint.showLog" };

/** A running server is only in the language status. One that failed is in the status bar too, where it is seen. */
export class ServerStatus {
  readonly #language: vscode.LanguageStatusItem;
  readonly #alarm = vscode.window.createStatusBarItem("weightlint.failure", vscode.StatusBarAlignment.Left);

  constructor(documents: vscode.DocumentSelector) {
    this.#language = vscode.languages.createLanguageStatusItem("weightlint", documents);
    this.#language.name = "weightlint";
    this.#language.text = "weightlint";
    this.#alarm.name = "weightlint";
    this.#alarm.backgroundColor = new vscode.ThemeColor("statusBarItem.errorBackground");
  }

  show(failure?: Failure) {
    const remedy = failure?.remedy ?? SHOW_LOG;
    this.#language.severity = vscode.LanguageStatusSeverity[failure ? "Error" : "Information"];
    this.#language.detail = failure?.message;
    this.#language.command = remedy;
    if (!failure) return this.#alarm.hide();
    this.#alarm.text = `$(error) weightlint is not running: ${remedy.title}`;
    this.#alarm.tooltip = failure.message;
    this.#alarm.command = remedy;
    this.#alarm.show();
  }

  dispose() {
    this.#language.dispose();
    this.#alarm.dispose();
  }
}
