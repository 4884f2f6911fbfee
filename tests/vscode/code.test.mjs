// A small project is trained for real, and then broken in the ways that users break theirs.
import { cpSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { python, until, useEditor } from "./editor.mjs";

const editor = useEditor({
  prepare(folder) {
    for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true });
    cpSync(join(import.meta.dirname, "code"), folder, { recursive: true });
    python(folder, "import train, evaluate");
  },
});

/** Changes a file behind the editor's back until `look` has finished. */
async function breaking(name, change, look) {
  const path = join(editor.folder, name);
  const before = readFileSync(path);
  change(path, before.toString());
  try {
    await look(editor.code);
  } finally {
    writeFileSync(path, before);
    await editor.code.command("File: Revert File");
  }
  await noProblems();
}

const replacing = (old, now) => (path, text) => writeFileSync(path, text.replace(old, now));
const noProblems = () => until("no problems", async () => (await editor.code.problems()).length === 0);
const shows = (text) => until(text, async () => (await editor.code.text()).includes(text));

test("the sound project has hints, hovers and completion, and no problems", async () => {
  const { code } = editor;
  await code.openFile("configs/train.yaml");
  await code.hover("{run}", "32 tensors");
  await code.openFile("evaluate.py");
  await shows("loads 8 of 8");
  expect(await code.hover('"model"', "head.weight")).toContain("float32 [3, 16]");
  await code.page.keyboard.press("Escape");
  await code.page.keyboard.press("Control+End");
  await code.page.keyboard.type('checkpoint["');
  await code.page.locator(".suggest-widget .monaco-list-row", { hasText: "optimizer" }).waitFor();
  await code.command("File: Revert File");
  await noProblems();
});

test("a guessed key is caught and fixed", () =>
  breaking("evaluate.py", replacing('["model"]', '["model_state"]'), async (code) => {
    await code.problems("unknown-key");
    await code.quickFix("model_state", "model");
    await shows('checkpoint["model"]');
  }));

test("weights from DataParallel that load nothing are caught and fixed", () =>
  breaking(
    "evaluate.py",
    replacing('checkpoint["model"]', 'utils.load(f"{config.run}/parallel.pt"), strict=False'),
    async (code) => {
      await code.problems("key-mismatch");
      await shows("loads 0 of 8");
      await code.quickFix("parallel.pt", "module.");
      await shows("loads 8 of 8");
    },
  ));

test("a config that no longer fits the weights is caught", () =>
  breaking("configs/train.yaml", replacing("classes: 3", "classes: 5"), (code) => code.problems("shape-mismatch")));

test("a mistyped path is caught", () =>
  breaking("evaluate.py", replacing("config.checkpoint", '"runs/spiral/last.pt"'), (code) =>
    code.problems("missing-file"),
  ));

test("a checkpoint that was cut short is caught", () =>
  breaking(
    "runs/spirals/last.pt",
    (path) => truncateSync(path, 5000),
    (code) => code.problems("truncated"),
  ));

test("a load of an unknown file can be bound", () =>
  breaking(
    "evaluate.py",
    replacing("checkpoint = utils.load(config.checkpoint)", "import torch\ncheckpoint = torch.load(input())"),
    async (code) => {
      await code.quickFix("input()", "Bind this load to a file: runs/spirals/last.pt");
      await shows("loads 8 of 8");
    },
  ));

test("a load can be bound to a file from the dialog", () =>
  breaking(
    "evaluate.py",
    replacing("checkpoint = utils.load(config.checkpoint)", "import torch\ncheckpoint = torch.load(input())"),
    async (code) => {
      await code.quickFix("input()", "Other file…");
      const dialog = code.page.locator(".quick-input-widget");
      await dialog.getByText("evaluate.py").waitFor();
      await dialog.locator("input[type=text]").fill(join(editor.folder, "runs/spirals/last.pt"));
      await dialog.getByText("last.pt").first().waitFor();
      await dialog.locator("input[type=text]").press("Enter");
      await shows("# weightlint: path=runs/spirals/last.pt");
      await shows("loads 8 of 8");
    },
  ));

test("the class under the cursor is run and checked against chosen weights", async () => {
  const { code } = editor;
  await code.clickOn("Classifier(");
  await code.command("weightlint: Check This Model Against…");
  await code.choose("parallel.pt");
  await code.webview().getByText("strip:module.").first().waitFor();
  await code.command("View: Close All Editors");
});

test("a whole checkpoint passed as weights is caught in a notebook", () =>
  breaking("look.ipynb", replacing('checkpoint[\\"model\\"]', "checkpoint"), async (code) => {
    await code.openFile("look.ipynb");
    await code.problems("wrapped-state-dict");
  }));

test("a notebook's cells are still checked after typing and pasting in one, and the fix lands on its key", async () => {
  const { code } = editor;
  const { keyboard } = code.page;
  await code.openFile("look.ipynb");
  await shows("loads 8 of 8");
  await code.clickOn("Classifier()");
  await keyboard.press("End");
  await keyboard.type("  # 🙂");
  await keyboard.press("Enter");
  await code.page.evaluate(() => navigator.clipboard.writeText('size = 1\nsaved = checkpoint["modle"]'));
  await keyboard.press("Control+v");
  await code.problems("unknown-key");
  await code.quickFix("modle", "model");
  await shows('saved = checkpoint["model"]');
  await shows("size = 1");
  await shows("loads 8 of 8");
  await noProblems();
  await code.command("File: Revert File");
});
