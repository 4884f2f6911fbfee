import { expect, test } from "vitest";
import { python, until, useEditor } from "./editor.mjs";

const editor = useEditor();
const button = (name) => panel().getByRole("button", { name });
const { panel, shown } = editor;

test("a misfit is explained, repaired, copied and converted", async () => {
  const { code, folder } = editor;
  await code.command("weightlint: Will It Load Into…");
  await code.choose("ddp.pt");
  const targets = code.page.locator(".quick-input-widget", { has: code.page.getByPlaceholder("Load ddp.pt into") });
  await targets.getByText("epoch-1.pt").first().waitFor();
  expect(await targets.locator(".monaco-list-row", { hasText: "ddp.pt" }).count()).toBe(0);
  await code.choose("base", "Load ddp.pt into");
  await shown("saved from DataParallel");
  await shown("39 missing, 39 unexpected");

  await button("Apply the repair").click();
  await shown("39 matched");
  const rules = panel().getByRole("textbox", { name: "Rules" });
  await rules.fill("strip:module.\ndrop:lm_head.*");
  await shown("38 matched, 1 missing");

  await button("Copy as Python").click();
  expect(await until("the copy", () => code.clipboard())).toContain('"drop:lm_head.*"');

  await button("Convert…").click();
  await code.saveAs("ddp-converted.safetensors");
  await shown("38 tensors");
  const keys = "len(safetensors.safe_open('checkpoints/ddp-converted.safetensors', 'numpy').keys())";
  expect(python(folder, `import safetensors; print(${keys})`).trim()).toBe("38");

  await rules.fill("strip:module.");
  await shown("39 matched");
  expect(await panel().getByText("Wrote").count()).toBe(0);
  await button("Convert…").click();
  await code.saveAs("ddp-converted.safetensors");
  await code.page.getByText("already exists").first().waitFor();
  await code.page.locator(".quick-input-widget").getByRole("button", { name: "OK" }).click();
  await shown(/Wrote.*39 tensors/);
  expect(python(folder, `import safetensors; print(${keys})`).trim()).toBe("39");
});

test("of two files selected in the Explorer, the one that is clicked is loaded into the other", async () => {
  const { code } = editor;
  await code.command("View: Close All Editors");
  await code.openFile("checkpoints/epoch-1.pt");
  await shown("Training checkpoint");
  await code.page.getByRole("treeitem", { name: "epoch-1.pt", selected: true }).waitFor();
  await code.page.getByRole("treeitem", { name: "epoch-2.pt" }).click({ modifiers: ["Control"] });
  await code.fromExplorer("epoch-2.pt", "weightlint", "Will It Load Into…");
  await code.page.getByRole("tab", { name: "epoch-2.pt → epoch-1.pt" }).waitFor();
  await shown(/^Fits$/);
});
