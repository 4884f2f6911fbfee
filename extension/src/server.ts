import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  DidChangeWatchedFilesNotification,
  type FileEvent,
  LanguageClient,
  ResponseError,
  RevealOutputChannelOn,
  State,
  WorkDoneProgress,
} from "vscode-languageclient/node";
import type { Failure, Method, Params, Progress, Result } from "../messages";
import { batchFileEvents } from "./fileEvents";
import { findPython, withOwnPackages } from "./python";
import { ServerStatus } from "./status";

const LANGUAGES = ["python", "yaml", "dockercompose", "json", "jsonc", "jsonl", "markdown", "shellscript"];
const DOCUMENTS = [
  ...LANGUAGES.flatMap((language) => ["file", "untitled"].map((scheme) => ({ scheme, language }))),
  { scheme: "vscode-notebook-cell", language: "python" },
  { scheme: "file", pattern: "**/*.{toml,jinja}" },
];
const RESTART = { title: "Restart Server", command: "weightlint.restart" };

export interface RequestOptions {
  token?: vscode.CancellationToken;
  onProgress?(progress: Progress): void;
  /** Set by a Watcher. */
  watch?: { id: string; eager: boolean };
}

/** The language server. It is started again after a crash, and requests wait for that. */
export class Server {
  readonly log = vscode.window.createOutputChannel("weightlint", { log: true });
  readonly #started = new vscode.EventEmitter<void>();
  /** Also fires after each restart, when the server has forgotten all that it was told. */
  readonly onDidStart = this.#started.event;
  readonly #changed = new vscode.EventEmitter<string>();
  /** Gives the id of a watch, one of whose files has changed. */
  readonly onDidChangeFiles = this.#changed.event;
  readonly #status = new ServerStatus(DOCUMENTS);
  #client: Promise<LanguageClient>;

  constructor(readonly context: vscode.ExtensionContext) {
    context.subscriptions.push(this.log, this.#started, this.#changed, this.#status);
    this.#client = this.#reported(this.#start());
  }

  restart() {
    this.#client = this.#reported(this.stop().then(() => this.#start()));
  }

  async stop() {
    await this.#client.then((client) => client.dispose()).catch(() => {});
  }

  /** Rejects with a Failure. */
  async request<M extends Method>(method: M, params: Params<M>, options: RequestOptions = {}): Promise<Result<M>> {
    const { token, onProgress, watch } = options;
    const workDoneToken = onProgress && randomUUID();
    let listening: vscode.Disposable | undefined;
    try {
      const client = await this.#client;
      if (workDoneToken) {
        listening = client.onProgress(WorkDoneProgress.type, workDoneToken, (step) => {
          if (step.kind !== "end") onProgress(step);
        });
      }
      const sent = { ...params, workDoneToken, watch };
      return await (token
        ? client.sendRequest(`weightlint/${method}`, sent, token)
        : client.sendRequest(`weightlint/${method}`, sent));
    } catch (error) {
      throw token?.isCancellationRequested ? new vscode.CancellationError() : explained(error);
    } finally {
      listening?.dispose();
    }
  }

  /** Sends `weightlint/NAME`, if there is a server to hear it. */
  notify(name: string, params: object) {
    this.#client.then((client) => client.sendNotification(`weightlint/${name}`, params)).catch(() => {});
  }

  #reported(starting: Promise<LanguageClient>) {
    void starting
      .then(() => undefined, explained)
      .then((failure) => {
        if (failure) this.log.error(failure.message);
        this.#status.show(failure);
      });
    return starting;
  }

  async #start(): Promise<LanguageClient> {
    const command = withOwnPackages(this.context, await findPython());
    this.log.info(`Starting the server on ${command}`);
    const sendFileEvents = (changes: FileEvent[]) => {
      client.sendNotification(DidChangeWatchedFilesNotification.type, { changes }).catch(() => {});
    };
    const client: LanguageClient = new LanguageClient(
      "weightlint",
      // By its full path and away from the workspace, where a `tokenize.py` would shadow the standard one.
      { command, args: [this.context.asAbsolutePath("server/launch.py"), "serve"], options: { cwd: homedir() } },
      {
        documentSelector: DOCUMENTS,
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        initializationOptions: () => ({
          commandLinks: true,
          settings: vscode.workspace.getConfiguration("weightlint"),
        }),
        synchronize: { configurationSection: "weightlint" },
        middleware: { workspace: { didChangeWatchedFile: batchFileEvents(sendFileEvents) } },
        markdown: {
          isTrusted: {
            enabledCommands: ["weightlint.inspect", "weightlint.openTokenizer", "weightlint.openDatasetRow"],
          },
        },
      },
    );
    client.onNotification("weightlint/changed", ({ id }: { id: string }) => this.#changed.fire(id));
    client.onDidChangeState(({ newState }) => newState === State.Running && this.#started.fire());
    await client.start();
    // With this set, as in many containers, Python would compile the server anew at every start.
    if (process.env.PYTHONDONTWRITEBYTECODE)
      execFile(command, ["-I", "-m", "compileall", "-q", this.context.asAbsolutePath("server")], () => {});
    return client;
  }
}

function explained(error: unknown): Failure {
  const { message, remedy } = error as Failure;
  const missing = error instanceof ResponseError && error.data?.package;
  if (missing)
    return { message, remedy: { title: "Install…", command: "weightlint.installPackages", argument: missing } };
  // Only an answer from the server is a ResponseError. For the rest, there is no server to answer.
  return { message, remedy: remedy ?? (error instanceof ResponseError ? undefined : RESTART) };
}
