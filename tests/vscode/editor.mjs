// What a test file needs: a workspace of its own, in a real VS Code with the packaged extension.
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, inject } from "vitest";
import { PYTHON } from "../../scripts/environment.mjs";
import { HAS_TOOLS, Workbench } from "./workbench.mjs";

export { until } from "./workbench.mjs";

/** Runs Python source in `folder`, on the project's interpreter. */
export function python(folder, source) {
  return execFileSync(PYTHON, ["-c", source], { cwd: folder, encoding: "utf8" });
}

/**
 * Starts one editor for the file's tests, on the example workspace, after `prepare(folder)` has added to it.
 * `workspace` names a `.code-workspace` file there, and `extensions` are more `.vsix` files there.
 * Inside a test, the result has the Workbench as `code`, and the workspace's path as `folder`.
 */
export function useEditor({ prepare, settings, env, workspace = "", extensions = [], ...options } = {}) {
  const editor = {
    /** The inside of the panel that is on show. */
    panel: () => editor.code.webview(),
    /** Waits for that panel to hold `text`. */
    shown: (text) => editor.panel().getByText(text).first().waitFor(),
  };
  beforeAll(async () => {
    if (!HAS_TOOLS) return;
    editor.folder = mkdtempSync(join(tmpdir(), "weightlint 模型 "));
    const { vsix, example, installed } = inject("shared");
    cpSync(example, editor.folder, { recursive: true, preserveTimestamps: true });
    await prepare?.(editor.folder);
    const chosen = { "weightlint.python": PYTHON, ...settings };
    editor.code = await Workbench.start({
      folder: join(editor.folder, workspace),
      vsix: [vsix, ...extensions.map((name) => join(editor.folder, name))],
      installed: extensions.length ? undefined : installed,
      settings: chosen,
      // Or the lists to choose from would hold whatever this machine has downloaded.
      env: { HF_HUB_CACHE: join(editor.folder, ".hub"), ...env },
      ...options,
    });
  });
  beforeEach(({ skip, onTestFailed }) => {
    const reason = "needs the editor tools that tests/vscode/install.sh installs";
    if (!HAS_TOOLS && process.env.CI) throw new Error(`This test ${reason}.`);
    skip(!HAS_TOOLS, reason);
    onTestFailed(async ({ task }) => {
      const picture = join(tmpdir(), `weightlint-${task.name.replace(/\W+/g, "-")}.png`);
      await editor.code.screenshot(picture);
      console.error(`The window at the failure: ${picture}`);
    });
  });
  afterAll(async () => {
    await editor.code?.stop();
    if (editor.folder) rmSync(editor.folder, { recursive: true, force: true });
  });
  return editor;
}
