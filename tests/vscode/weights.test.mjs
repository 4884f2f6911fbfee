import { readFileSync, rmSync, writeFileSync } from "node:fs";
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

beforeEach(() => editor.code?.command("View: Close All Editors"));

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
  save(editor.folder, "new.safetensors", '["a"]');
  await code.tree("Models", { wanted: "new.safetensors" });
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
  await expect.poll(() => editor.code.languageServers()).toHaveLength(1);
  expect(editor.code.languageServers()).not.toContain(first);
});
