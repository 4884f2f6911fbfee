// The bare .vsix in Restricted Mode, on a Python that has nothing installed.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { PYTHON } from "../../scripts/environment.mjs";
import { useEditor } from "./editor.mjs";

const bare = mkdtempSync(join(tmpdir(), "bare-python-"));
afterAll(() => rmSync(bare, { recursive: true }));

const editor = useEditor({
  trusted: false,
  settings: { "weightlint.python": "" },
  // Without VSCODE_CLI, the editor would take its PATH from a login shell.
  env: { PATH: `${join(bare, "bin")}:${process.env.PATH}`, VSCODE_CLI: "1" },
  prepare(folder) {
    execFileSync(process.env.BARE_PYTHON ?? PYTHON, ["-m", "venv", "--without-pip", bare]);
    for (const name of [".venv/bin", ".vscode"]) mkdirSync(join(folder, name), { recursive: true });
    writeFileSync(join(folder, ".venv/bin/python"), `#!/bin/sh\ntouch "${folder}/ran"\n`, { mode: 0o755 });
    writeFileSync(join(folder, ".vscode/settings.json"), JSON.stringify({ "weightlint.python": ".venv/bin/python" }));
    writeFileSync(join(folder, "tokenize.py"), `open("${folder}/ran", "w")\n`);
    writeFileSync(join(folder, "run.yaml"), "resume: checkpoints/epoch-1.pt\n");
  },
});

test("hover, checks and key trees work, and nothing of the workspace's runs", async () => {
  const { code, folder } = editor;
  await code.openFile("run.yaml");
  await code.hover("epoch-1.pt", /63 tensors/);
  await code.openFile("train.py");
  await code.problems("key-mismatch");
  await code.openFile("checkpoints/ddp.pt");
  await editor.shown("lm_head.weight");
  expect(existsSync(join(folder, "ran"))).toBe(false);
});

test("the tokenizer panel says what it needs", async () => {
  await editor.code.command("weightlint: Open Tokenizer…");
  await editor.code.choose("tokenizer", "Tokenizer to open");
  await editor.shown("needs the Python package");
  await editor.panel().getByRole("button", { name: "Install…" }).first().waitFor();
  await editor.code.closeEditors();
});

test("values say what they need, which is installed away from the user's Python", { timeout: 600_000 }, async () => {
  const { code } = editor;
  const before = readdirSync(bare, { recursive: true });
  await code.openFile("checkpoints/ddp.pt");
  await code.webview().getByText("lm_head.weight").click();
  await editor.shown("needs the Python package");
  await code.webview().getByRole("button", { name: "Install…" }).click();
  await code.page.locator(".monaco-dialog-box").getByRole("button", { name: "Install" }).click();
  await code.webview().getByText("NaN or infinity").waitFor({ timeout: 540_000 });
  expect(readdirSync(bare, { recursive: true })).toEqual(before);
});

test("what was installed is removed again", async () => {
  await editor.code.command("weightlint: Remove Installed Packages");
  await editor.code.notification("are removed");
  await editor.shown("needs the Python package");
});
