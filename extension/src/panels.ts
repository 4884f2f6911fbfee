import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { Failure, PanelName, Shown, ToHost, ToPanel } from "../messages";
import type { PanelProps } from "../webview/main";
import { actions } from "./actions";
import type { Host } from "./host";
import { Watcher } from "./watcher";

const VIEW_TYPE = "weightlint.panel";

/** Opens webviews, and carries their requests to the server. */
export class Panels {
  readonly #open = new Map<string, vscode.WebviewPanel>();
  /** The panel that has the focus. */
  active?: Shown;

  constructor(readonly host: Host) {
    host.own(
      vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, {
        deserializeWebviewPanel: async (panel, state?: { shown: Shown }) =>
          state ? this.#adopt(panel, state.shown) : panel.dispose(),
      }),
    );
  }

  /** A panel of this name and `id` (by default, of these props) that is open already comes forward with the new props. */
  open<Name extends PanelName>(
    name: Name,
    props: PanelProps<Name>,
    options: { title: string; id?: string; beside?: boolean },
  ) {
    const id = `${name} ${options.id ?? JSON.stringify(props)}`;
    const known = this.#open.get(id);
    if (known) {
      known.title = options.title;
      known.reveal();
      void known.webview.postMessage({ type: "props", props } satisfies ToPanel);
      return;
    }
    const column = options.beside ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active;
    // Kept alive while hidden, so that long work goes on behind another tab.
    const panel = vscode.window.createWebviewPanel(VIEW_TYPE, options.title, column, { retainContextWhenHidden: true });
    this.#adopt(panel, { name, id, props });
  }

  #adopt(panel: vscode.WebviewPanel, shown: Shown) {
    this.#open.set(shown.id, panel);
    panel.onDidDispose(() => this.#open.delete(shown.id));
    panel.iconPath = vscode.Uri.joinPath(this.host.context.extensionUri, "extension/media/icon.png");
    this.attach(panel, shown);
  }

  /** Fills a panel that VS Code has made. */
  attach(panel: vscode.WebviewPanel, shown: Shown) {
    const root = vscode.Uri.joinPath(this.host.context.extensionUri, "dist");
    panel.webview.options = { enableScripts: true, localResourceRoots: [root] };
    panel.webview.html = page(panel.webview, root, shown);
    connect(this.host, panel);
    const follow = (active: boolean) => {
      if (active) this.active = shown;
      else if (this.active === shown) this.active = undefined;
    };
    follow(panel.active);
    panel.onDidChangeViewState(() => follow(panel.active));
    panel.onDidDispose(() => follow(false));
  }
}

function page(webview: vscode.Webview, root: vscode.Uri, shown: Shown): string {
  const nonce = randomUUID();
  const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(root, name));
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${webview.cspSource}; font-src ${webview.cspSource}; img-src data:`;
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <link rel="stylesheet" href="${asset("webview.css")}">
    <script defer nonce="${nonce}" src="${asset("webview.js")}"></script>
  </head>
  <body data-shown="${encodeURIComponent(JSON.stringify(shown))}"></body>
</html>`;
}

function connect(host: Host, panel: vscode.WebviewPanel) {
  const { webview } = panel;
  const post = (message: ToPanel) => void webview.postMessage(message);
  const running = new Map<number, vscode.CancellationTokenSource>();
  const watcher = new Watcher(host.server, () => post({ type: "changed" }));
  watcher.setEager(panel.visible);
  panel.onDidChangeViewState(() => watcher.setEager(panel.visible));

  const answer = (message: Exclude<ToHost, { type: "cancel" }>) => {
    const { id } = message;
    if (message.type === "action") {
      const table: Record<string, (...args: never[]) => unknown> = actions(host);
      return table[message.name](...(message.args as never[]));
    }
    const source = new vscode.CancellationTokenSource();
    running.set(id, source);
    return watcher.request(message.method, message.params, {
      token: source.token,
      onProgress: (progress) => post({ type: "progress", id, progress }),
    });
  };

  webview.onDidReceiveMessage(async (message: ToHost) => {
    const { id } = message;
    if (message.type === "cancel") return running.get(id)?.cancel();
    try {
      post({ type: "result", id, result: (await answer(message)) ?? null });
    } catch (error) {
      const failure = error as Failure;
      post({ type: "failure", id, failure: { message: failure.message, remedy: failure.remedy } });
    }
    running.delete(id);
  });
  panel.onDidDispose(() => {
    for (const source of running.values()) source.cancel();
    watcher.dispose();
  });
}
