import { beforeEach, expect, test } from "vitest";
import { python, until, useEditor } from "./editor.mjs";

const DIVERGED = `
from safetensors.numpy import load_file, save_file
tensors = load_file("base/model.safetensors")
tensors["model.layers.2.mlp.up_proj.weight"][5, 7] = float("nan")
tensors["model.layers.1.self_attn.o_proj.weight"][0, 0] = 1234.5
save_file(tensors, "diverged.safetensors")
`;

const editor = useEditor({ prepare: (folder) => python(folder, DIVERGED) });
const panel = () => editor.code.webview();
const shown = (text) => panel().getByText(text).first().waitFor();

beforeEach(() => editor.code?.command("View: Close All Editors"));

test("statistics sort the tree, and a tensor's exact values are a slice away", async () => {
  await editor.code.openFile("diverged.safetensors");
  await panel().getByRole("button", { name: "Statistics" }).click();
  await panel().getByRole("button", { name: "Max", exact: true }).click();
  const first = panel().locator('[role=row][aria-rowindex="2"]', { hasText: "model.layers.1.self_attn.o_proj.weight" });
  await first.click();
  await panel().getByLabel("Slice").fill("[0, :2]");
  await shown("Slice [1, 2]");
  await panel().getByRole("grid", { name: "Values" }).getByText("1234.5").waitFor();
});

test("the plot leads to a NaN, and the heat map to its place, by keyboard", async () => {
  await editor.code.openFile("diverged.safetensors");
  await panel().getByRole("tab", { name: "Values" }).click();
  await shown("NaN or infinity in 1 of 39 tensors");
  await panel().locator("circle.error").click({ force: true });
  await panel().getByRole("application", { name: "Heat map" }).press("Enter");
  await shown("Slice [1, 1]");
  expect(await panel().getByLabel("Slice").inputValue()).toBe("[5, 7]");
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
  await until("the comparison", (patience) =>
    panel().getByText("Only q_proj and v_proj changed; the other 31 model tensors").isVisible(patience),
  );
  await shown("epoch-1.pt → epoch-2.pt");
  expect(await editor.code.page.locator(".tabs-container .tab").count()).toBe(2);
});

test("a folder is compared with a file from the Explorer", async () => {
  await editor.code.fromExplorer("base", "weightlint", "Select Weights for Compare");
  await editor.code.fromExplorer("diverged.safetensors", "weightlint", "Compare Weights with Selected");
  await shown("NaN or infinity came or went in model.layers.2.mlp.up_proj.weight");
});

test("renamed keys compare once the suggested rule is applied", async () => {
  const { code } = editor;
  await code.command("weightlint: Compare Weights…");
  await code.choose("ddp.pt");
  await code.page.getByPlaceholder("Compare ddp.pt with").waitFor();
  await code.choose(/^\s*base/);
  await shown("strip:module.");
  const unmatched = panel().getByRole("grid", { name: "module.model." });
  await unmatched.waitFor();
  await panel().getByRole("button", { name: "Apply" }).click();
  await unmatched.waitFor({ state: "detached" });
  await panel().getByRole("grid").getByText("self_attn.q_proj").waitFor();
});
