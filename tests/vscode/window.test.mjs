// A window with two folders, the Python extension, and a model in the Hub cache.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createVSIX } from "@vscode/vsce";
import { afterAll, expect, test } from "vitest";
import { PYTHON } from "../../scripts/environment.mjs";
import { until, useEditor } from "./editor.mjs";

const bare = mkdtempSync(join(tmpdir(), "bare-python-"));
afterAll(() => rmSync(bare, { recursive: true }));

const editor = useEditor({
  workspace: "both.code-workspace",
  extensions: ["python.vsix"],
  settings: { "weightlint.python": "" },
  env: { FIRST_ENVIRONMENT: bare, NEXT_ENVIRONMENT: PYTHON },
  async prepare(folder) {
    const inside = (...parts) => join(folder, ...parts);
    execFileSync(PYTHON, ["-m", "venv", "--without-pip", bare]);
    const leave = { dependencies: false, allowMissingRepository: true, skipLicense: true };
    await createVSIX({
      cwd: join(import.meta.dirname, "python-extension"),
      packagePath: inside("python.vsix"),
      ...leave,
    });

    for (const [root, weights] of Object.entries({ first: "epoch-1.pt", second: "ddp.pt" })) {
      mkdirSync(inside(root));
      renameSync(inside("checkpoints", weights), inside(root, "last.pt"));
      writeFileSync(inside(root, `${root}.py`), 'import torch\ntorch.load("last.pt")["epoch"]\n');
    }
    writeFileSync(inside("both.code-workspace"), JSON.stringify({ folders: [{ path: "first" }, { path: "second" }] }));

    const downloaded = inside(".hub", "models--acme--tiny");
    for (const part of ["base", "tokenizer"])
      cpSync(inside(part), join(downloaded, "snapshots/ab12"), { recursive: true });
    mkdirSync(join(downloaded, "refs"));
    writeFileSync(join(downloaded, "refs/main"), "ab12");
  },
});
const { panel, shown } = editor;
const tab = (name) => editor.code.page.locator(".tabs-container").getByRole("tab", { name });

test("each folder's code is checked against its own files", async () => {
  const { code } = editor;
  await code.openFile("first.py");
  await code.hover("last.pt", /63 tensors/);
  await code.openFile("second.py");
  await code.hover("last.pt", /39 tensors/);
  expect(await code.problems("unknown-key")).toHaveLength(1);
  await code.clear();
});

test("the walkthrough leads to a downloaded model, which goes by its name", async () => {
  const { code } = editor;
  await code.command("Welcome: Open Walkthrough...");
  await code.choose("Get started with weightlint");
  await shown("What is in this file?");
  const step = (title) => code.page.locator(".getting-started-step", { hasText: title }).locator("h3").click();
  const isCutOff = (samples) => samples.some((sample) => sample.scrollWidth > sample.clientWidth);
  expect(await panel().locator("pre, pre *").evaluateAll(isCutOff)).toBe(false);
  await step("Check your code");
  await shown("Will this load?");
  expect(await panel().locator("pre, pre *").evaluateAll(isCutOff)).toBe(false);
  await step("Look inside weights");
  await code.page.getByRole("button", { name: "Inspect Weights", exact: true }).click();
  await code.choose("acme · Hub cache");
  await tab(/^tiny/).waitFor();
  await code.command("View: Close Editors in Other Groups");
  await shown("LlamaForCausalLM");
});

test("the server follows the Python extension's choice", async () => {
  await panel().getByText("lm_head.weight").click();
  await shown("needs the Python package");
  await editor.code.command("Python: Select Interpreter");
  await shown("Heat map");
});

test("panels come back from a reload as they were left", async () => {
  const { code } = editor;
  await code.command("weightlint: Compare Weights…");
  await code.choose("second", "the earlier weights");
  await code.choose("first", "Compare last.pt with");
  await panel().getByRole("button", { name: "Apply" }).click();
  await shown("Relative change");
  await code.reload();
  await shown("second/last.pt → first/last.pt");
  await shown("Relative change");
  await tab(/^tiny/).click();
  await panel().getByRole("heading", { name: "lm_head.weight" }).waitFor();
  await shown("Heat map");
});

test("a bad interpreter shows in the status bar, which leads to a list of those that work", async () => {
  const { code, folder } = editor;
  const workspace = join(folder, "both.code-workspace");
  const settings = { "weightlint.python": "/no/such/python" };
  writeFileSync(workspace, JSON.stringify({ folders: [{ path: "first" }, { path: "second" }], settings }));
  const alarm = code.page.locator(".statusbar").getByText("weightlint is not running");
  await alarm.click();
  const choices = code.page.locator(".quick-input-widget .monaco-list-row");
  await choices.filter({ hasText: PYTHON }).waitFor();
  await code.choose("Enter a path");
  await code.answer("an interpreter's path", "/no/other/python");
  await code.answer("not a working Python", bare);
  await alarm.waitFor({ state: "hidden" });
  await shown("needs the Python package");
  await until("the setting", () => readFileSync(workspace, "utf8").includes(bare));

  await code.command("weightlint: Choose Python…");
  await code.choose("Automatic", "The Python that weightlint runs on");
  await shown("Heat map");
});

test("the choice of a Python holds in a remote window, where the workspace names none", async () => {
  const { code } = editor;
  await code.command("weightlint: Choose Python…");
  await code.choose("Enter a path", "The Python that weightlint runs on");
  await code.answer("an interpreter's path", bare);
  await shown("needs the Python package");
  expect(readFileSync(join(editor.folder, "both.code-workspace"), "utf8")).not.toContain(bare);
});
