import * as vscode from "vscode";
import type { Failure } from "../messages";
import { Server } from "./server";

/** The server and the extension's place in VS Code: all that a panel needs. */
export class Host {
  readonly server: Server;

  constructor(readonly context: vscode.ExtensionContext) {
    this.server = new Server(context);
  }

  /** Disposes of these when the extension ends. */
  own(...disposables: vscode.Disposable[]) {
    this.context.subscriptions.push(...disposables);
  }

  /** Registers `weightlint.NAME`. What it throws is shown as a notification, with its remedy as a button. */
  command<Args extends unknown[]>(name: string, run: (...args: Args) => unknown) {
    const guarded = async (...args: Args) => {
      try {
        await run(...args);
      } catch (error) {
        if (!(error instanceof vscode.CancellationError)) void showFailure(error as Failure);
      }
    };
    this.own(vscode.commands.registerCommand(`weightlint.${name}`, guarded));
  }
}

/** A notification turns `[text](command:…)` into a link, even in a file's name. */
export function inert(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}

async function showFailure({ message, remedy }: Failure) {
  const chosen = await vscode.window.showErrorMessage(inert(message), ...(remedy ? [remedy] : []));
  if (chosen) await vscode.commands.executeCommand(chosen.command, chosen.argument);
}
