import { expect, test } from "vitest";
import { python, until, useEditor } from "./editor.mjs";

const KOHYA = `
import json, numpy, safetensors.numpy
tensors = {}
for name, rank in ("to_q", 4), ("to_v", 12):
    stem = f"lora_unet_down_blocks_0_attentions_0_transformer_blocks_0_attn2_{name}"
    tensors[f"{stem}.lora_down.weight"] = numpy.ones((rank, 320 if name == "to_q" else 768), "f2")
    tensors[f"{stem}.lora_up.weight"] = numpy.ones((320, rank), "f2")
    tensors[f"{stem}.alpha"] = numpy.array(2, "f2")
tags = json.dumps({"4_ana": {"<b>night</b>": 22, "paper lantern": 40}})
metadata = {"ss_tag_frequency": tags, "ss_steps": "1600", "ss_output_name": "for-ana"}
safetensors.numpy.save_file(tensors, "lanterns.safetensors", metadata)
`;

const editor = useEditor({ prepare: (folder) => python(folder, KOHYA) });
const { panel, shown } = editor;

test("the adapter tab shows each rank, and keeps names and captions folded until asked", async () => {
  await editor.code.openFile("lanterns.safetensors");
  await panel().getByRole("tab", { name: "Adapter" }).click();
  await shown("1600");
  const grid = panel().getByRole("grid", { name: "down_blocks" });
  for (const key of ["ArrowDown", "ArrowDown"]) await grid.press(key);
  await shown("attn2_to_v · rank 12 · alpha 2");
  expect(await panel().locator("body").textContent()).not.toMatch(/for-ana|paper lantern/);

  await panel().getByText("Commonest training tags").press("Enter");
  await panel().getByRole("button", { name: "Copy all" }).click();
  expect(await until("the copy", () => editor.code.clipboard())).toBe("paper lantern, <b>night</b>");
  await panel().getByText("Names, paths and captions").click();
  await shown("for-ana");
});

test("it converts the adapter for diffusers", async () => {
  const { code, folder } = editor;
  await panel().getByRole("button", { name: "Convert…" }).click();
  await code.saveAs("lanterns-diffusers.safetensors");
  await shown("4 tensors");
  const keys = "min(safetensors.safe_open('lanterns-diffusers.safetensors', 'numpy').keys())";
  expect(python(folder, `import safetensors; print(${keys})`).trim()).toBe(
    "unet.down_blocks.0.attentions.0.transformer_blocks.0.attn2.to_q.lora_A.weight",
  );
});
