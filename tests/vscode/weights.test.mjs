import { cpSync, linkSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { python, until, useEditor } from "./editor.mjs";

const HOSTILE = "<img src=x onerror=alert(1)>";
const ODD_NAME = "权重 50%20 #2.safetensors";
const save = (folder, name, keys) =>
  python(folder, `import numpy, safetensors.numpy as s; s.save_file({k: numpy.zeros(1) for k in ${keys}}, "${name}")`);

const editor = useEditor({
  prepare(folder) {
    save(folder, "wide.safetensors", '(f"blocks.{n // 10}.{chr(97 + n % 10)}.weight" for n in range(100_000))');
    save(folder, "live.safetensors", `["${HOSTILE}"]`);
    writeFileSync(
      join(folder, "cut.safetensors"),
      readFileSync(join(folder, "base/model.safetensors")).subarray(0, 9000),
    );
    writeFileSync(join(folder, "easy-install.pth"), "./src\n");
    save(folder, ODD_NAME, '["odd.weight"]');
    writeFileSync(join(folder, "odd.py"), `path = "${ODD_NAME}"\n`);
  },
});
const { panel, shown } = editor;

beforeEach(() => editor.code?.closeEditors());

test("a hover gives an adapter's rank, and its link opens the editor", async () => {
  const { code } = editor;
  await code.openFile("train.py");
  expect(await code.hover("adapter_model.safetensors", /16 tensors/)).toMatch(/rank 8/i);
  await code.page.locator('.monaco-hover a[data-href^="command:weightlint.inspect"]').first().click();
  await shown(/rank 8/i);
  await shown("layers.0…3");
});

test.each(["Open key tree", `Open ${ODD_NAME}`])("the link %j survives a name with a URI's syntax", async (link) => {
  await editor.code.openFile("odd.py");
  await editor.code.hover("#2.safetensors", /1 tensor/);
  await editor.code.page.locator(".monaco-hover").getByText(link).click();
  await shown("odd.weight");
});

test("the tree is filtered, walked and copied from by keyboard", async () => {
  const { code } = editor;
  await code.openFile("checkpoints/epoch-2.pt");
  await shown("Training checkpoint");
  const tree = panel().getByRole("treegrid");
  await tree.getByText("lm_head.weight").waitFor();
  await panel().getByRole("tab", { name: "Keys" }).press("Control+f");
  await code.page.keyboard.type("layers.2. mlp");
  await shown(/^3 of \d+ keys/);
  for (const key of ["ArrowDown", "ArrowRight", "ArrowDown", "Control+c"]) await code.page.keyboard.press(key);
  await until("the key", async () => (await code.clipboard()) === "model.model.layers.2.mlp.up_proj.weight");
  for (const key of ["ArrowLeft", "ArrowLeft"]) await tree.press(key);
  await tree.getByText("up_proj.weight").waitFor({ state: "detached" });
  await code.command("weightlint: Copy Summary");
  await until("the summary", async () => (await code.clipboard()).startsWith("epoch-2.pt: Training checkpoint"));
});

test("100,000 tensors fold, and unfolded only a screenful is in the page", async () => {
  const { code } = editor;
  await code.openFile("wide.safetensors");
  await shown("blocks.0…9999");
  await panel().getByLabel("Fold repeated blocks").click();
  await panel().getByLabel("Expand all").click();
  const tree = panel().locator('[role=treegrid][aria-rowcount="110002"]');
  await tree.press("End");
  await tree.getByTitle("blocks.9999.j.weight").waitFor();
  expect(await tree.getByRole("row").count()).toBeLessThan(100);
});

test("the editor follows a file that is rewritten, deleted and written again", async () => {
  await editor.code.openFile("live.safetensors");
  await shown(HOSTILE);
  save(editor.folder, "live.safetensors", '["second"]');
  await shown("second");
  rmSync(join(editor.folder, "live.safetensors"));
  await shown("does not exist");
  save(editor.folder, "live.safetensors", '["third"]');
  await shown("third");
});

test("the side bar unfolds into keys and marks a broken file, whose panel gives the cause", async () => {
  const { code } = editor;
  const rows = await code.tree("Models", { unfold: ["ddp.pt"], wanted: "module" });
  expect(rows).toEqual(expect.arrayContaining(["Models", "Adapters", "Tokenizers"]));
  const broken = code.page.locator(".sidebar .monaco-list-row", { hasText: "cut.safetensors" });
  await broken.locator(".codicon-error").click();
  await panel().getByRole("alert").getByText("truncated").waitFor();
  await shown("embed_tokens.weight");
  save(editor.folder, "new.safetensors", '["key_1"]');
  await code.tree("Models", { unfold: ["new.safetensors"], wanted: "key_1" });
  save(editor.folder, "new.safetensors", '["key_2"]');
  await code.tree("Models", { wanted: "key_2" });
  const tooltip = code.page.locator(".monaco-hover", { hasText: "1 tensor · 1 parameter" });
  await until("the row's tooltip", async (patience) => {
    await code.page.locator(".sidebar").getByRole("tree").press("Control+k");
    await code.page.keyboard.press("Control+i");
    await tooltip.waitFor(patience);
    return true;
  });
  await code.page.keyboard.press("Escape");
});

test("the side bar sees a model that is moved in, a cut optimizer beside it, and a link that leads nowhere", async () => {
  const { code, folder } = editor;
  await code.tree("Models");
  const download = join(folder, ".download");
  cpSync(join(folder, "base"), download, { recursive: true });
  renameSync(download, join(folder, "Qwen2.5-0.5B"));
  await code.tree("Models", { wanted: "Qwen2.5-0.5B" });
  const cut = readFileSync(join(folder, "checkpoints/epoch-1.pt")).subarray(0, 9000);
  writeFileSync(join(folder, "Qwen2.5-0.5B/optimizer.pt"), cut);
  await code.tree("Models", { wanted: /optimizer\.pt.*truncated/ });
  symlinkSync("gone.pt", join(folder, "best.pt"));
  await code.tree("Models", { wanted: /best\.pt.*missing-file/ });
});

test("a crowded folder is shown a page at a time", async () => {
  const { code, folder } = editor;
  const download = join(folder, ".download");
  mkdirSync(download);
  for (let number = 1; number <= 250; number++)
    linkSync(join(folder, "adapter/adapter_model.safetensors"), join(download, `style-${number}.safetensors`));
  await code.tree("Models");
  renameSync(download, join(folder, "styles"));
  const list = code.page.locator(".sidebar").getByRole("tree");
  const rows = list.locator(".monaco-list-row");
  /** Only rows on screen are in the page, and the folder's last is near the end. */
  const atEnd = (row) =>
    until("the end of the list", async () => {
      await list.press("End");
      return row.first().isVisible();
    });
  const more = rows.filter({ hasText: "Show more of styles" });
  const last = rows.filter({ hasText: "style-250.safetensors" });
  await atEnd(more);
  while (!(await last.isVisible())) {
    const left = await more.locator(".label-description").innerText();
    await more.click();
    await atEnd(last.or(more.filter({ hasNotText: left })));
  }
  expect(await last.innerText()).toContain("rank 8");
  rmSync(join(folder, "styles"), { recursive: true });
  await last.waitFor({ state: "detached" });
});

test("a folder opens in the same panel", async () => {
  await editor.code.command("weightlint: Inspect Weights…");
  await editor.code.choose(/^\s*base/);
  await shown("LlamaForCausalLM");
});

test("one of Python's own .pth files reopens as text", async () => {
  await editor.code.openFile("easy-install.pth");
  await panel().getByRole("button", { name: "Reopen as Text" }).click();
  await until("the text", async () => (await editor.code.text()) === "./src");
  await until("one tab", async () => (await editor.code.page.locator(".tabs-container .tab").count()) === 1);
});

test("a server that is killed comes back", async () => {
  await editor.code.openFile("checkpoints/ddp.pt");
  await shown("lm_head.weight");
  const [first] = editor.code.languageServers();
  process.kill(first, "SIGKILL");
  await panel().getByLabel("Filter Keys").fill("norm");
  await shown("9 of 39 keys");
  // A worker looks like its server for the moment between fork and exec.
  await until("one server", () => editor.code.languageServers().length === 1);
  expect(editor.code.languageServers()).not.toContain(first);
});
