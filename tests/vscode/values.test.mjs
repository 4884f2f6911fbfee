import { copyFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { python, useEditor } from "./editor.mjs";
import { until } from "./workbench.mjs";

const DIVERGED = `
from safetensors.numpy import load_file, save_file
tensors = load_file("base/model.safetensors")
tensors["model.layers.2.mlp.up_proj.weight"][5, 7] = float("nan")
tensors["model.layers.1.self_attn.o_proj.weight"][0, 0] = 1234.5
save_file(tensors, "diverged.safetensors")
`;
/** Holes, which take no room on the disk and minutes to read. */
const ENDLESS = `
import json
size, count = 2**27, 4000
header = {f"layers.{n}.w": {"dtype": "U8", "shape": [size], "data_offsets": [n * size, (n + 1) * size]} for n in range(count)}
for name in "huge-1", "huge-2":
    with open(f"{name}.safetensors", "wb") as file:
        file.write(len(text := json.dumps(header).encode()).to_bytes(8, "little") + text)
        file.truncate(file.tell() + count * size)
`;

const editor = useEditor({ prepare: (folder) => python(folder, DIVERGED + ENDLESS) });
const { panel, shown } = editor;
const button = (name) => panel().getByRole("button", { name, exact: true });
const focused = (control) => control.and(panel().locator(":focus")).waitFor();

async function compare(a, b) {
  await editor.code.command("weightlint: Compare Weights…");
  await editor.code.choose(a, "the earlier weights");
  await editor.code.choose(b, /^Compare .* with$/);
}

beforeEach(() => editor.code?.command("View: Close All Editors"));

test("statistics sort the tree, and a tensor's exact values are a slice away", async () => {
  await editor.code.openFile("diverged.safetensors");
  await button("Statistics").click();
  await button("Max").click();
  const first = panel().locator('[role=row][aria-rowindex="2"]', { hasText: "model.layers.1.self_attn.o_proj.weight" });
  await first.click();
  await panel().getByLabel("Slice").fill("[0, :2]");
  await shown("Slice [2]");
  await panel().getByRole("grid", { name: "Values" }).getByText("1234.5").waitFor();

  await editor.code.resize(870, 900); // As wide as half of a split.
  await button("Close the tensor (Escape)").click();
  await until("the statistics to be in sight", () =>
    button("Max").evaluate((heading) => heading.getBoundingClientRect().right <= window.innerWidth),
  );
  await editor.code.resize(1400, 900);
});

test("the plot leads to a NaN, and the heat map to its place, by keyboard", async () => {
  await editor.code.openFile("diverged.safetensors");
  await panel().getByRole("tab", { name: "Values" }).click();
  await shown("NaN or infinity in 1 of 39 tensors");
  await panel().locator("circle.error").click({ force: true });
  await focused(panel().getByLabel("Slice"));
  await panel().getByRole("application", { name: "Heat map" }).press("Enter");
  await shown("Slice one value");
  expect(await panel().getByLabel("Slice").inputValue()).toBe("[5, 7]");
  await panel().getByRole("grid", { name: "Values" }).press("Escape");
  await focused(panel().getByRole("treegrid"));
});

test("an adapter shows what it has learned", async () => {
  await editor.code.openFile("adapter/adapter_model.safetensors");
  await panel().getByRole("tab", { name: "Values" }).click();
  await panel().getByRole("grid").getByRole("row", { name: "v_proj" }).locator("td").first().click();
  await shown(/Singular values of .*layers\.0\.self_attn\.v_proj/);
});

test("VS Code's own Select for Compare leads to what changed, in the order chosen", async () => {
  await editor.code.openFile("checkpoints/epoch-2.pt");
  await shown("Training checkpoint");
  await editor.code.fromExplorer("epoch-1.pt", "Select for Compare");
  await editor.code.fromExplorer("epoch-2.pt", "Compare with Selected");
  await editor.code.page.getByRole("tab", { name: "epoch-1.pt ↔ epoch-2.pt" }).waitFor();
  await shown("Only q_proj and v_proj changed; the other 31 model tensors");
  await shown("epoch-1.pt → epoch-2.pt");
  expect(await editor.code.page.locator(".tabs-container .tab").count()).toBe(2);
});

test("a folder is compared with a file from the Explorer", async () => {
  await editor.code.fromExplorer("base", "weightlint", "Select Weights for Compare");
  await editor.code.fromExplorer("diverged.safetensors", "weightlint", "Compare Weights with Selected");
  await shown("Only the second has NaN or infinity in model.layers.2.mlp.up_proj.weight");
  await panel().getByRole("grid").getByText("✕2").click();
  await panel().getByRole("complementary", { name: "Tensor" }).getByText("1 NaN").waitFor();
  await button("First: base").click();
  await shown("NaN or infinity none");
});

test("renamed keys compare once the suggested rule is applied, by keyboard", async () => {
  await compare("ddp.pt", /^\s*base/);
  const unmatched = panel().getByRole("grid", { name: "module.model." });
  await unmatched.waitFor();
  await button("Apply").press("Enter");
  await unmatched.waitFor({ state: "detached" });
  const rules = panel().getByLabel("Rules");
  expect(await rules.inputValue()).toBe("strip:module.");
  await rules.fill("strip:module. drop:lm_head.*");
  await rules.press("Enter");
  await shown("lm_head.weight was added");
  await focused(rules);
  await panel().getByRole("grid", { name: "Outside the layers" }).press("ArrowDown");
  await shown("lm_head.weight: added");
});

test("a comparison follows a file that is replaced or deleted", async () => {
  const live = join(editor.folder, "live.pt");
  const replace = (name) => copyFileSync(join(editor.folder, "checkpoints", name), live);
  replace("epoch-2.pt");
  await compare("epoch-1.pt", "live.pt");
  await shown("Only q_proj and v_proj changed");
  rmSync(live);
  await shown("does not exist");
  replace("epoch-1.pt");
  await shown("All 39 model tensors are identical");
});

test("long work leaves hover free, and is cancelled", async () => {
  const { code } = editor;
  await code.openFile("huge-1.safetensors");
  await panel().getByRole("tab", { name: "Values" }).click();
  await shown("Not read yet");
  await code.openFile("train.py");
  await code.hover("ddp.pt", /39 tensors/);
  await code.openFile("huge-1.safetensors");
  await button("Cancel").click();
  await shown("Cancelled");
  await code.command("View: Close All Editors");
  await compare("huge-1", "huge-2");
  await button("Cancel").click();
  await shown("Cancelled");
});
