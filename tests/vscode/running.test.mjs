// A fine-tune as a user goes through it: a dry run, the training data, the run's folder, a merge and its memory.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { python, until, useEditor } from "./editor.mjs";

const FINE_TUNE = `
import json, shutil
from pathlib import Path
from safetensors.numpy import load_file, save_file

base, adapter = load_file("base/model.safetensors"), load_file("adapter/adapter_model.safetensors")
config = json.loads(Path("base/config.json").read_text()) | {"max_position_embeddings": 4096}
Path("base/config.json").write_text(json.dumps(config))

def save(folder, times):
    shutil.copytree("base", folder)
    weights = dict(base)
    for key in adapter:
        if "lora_A" in key:
            name = key.removeprefix("base_model.model.").replace(".lora_A", "")
            weights[name] = base[name] + times * 2 * adapter[key.replace("lora_A", "lora_B")] @ adapter[key]
    save_file(weights, f"{folder}/model.safetensors", {"format": "pt"})

save("twice", 2)
for step in 2, 4, 8, 10:
    save(f"run/checkpoint-{step}", step / 8 if step < 10 else float("nan"))
    state = {"global_step": step, "log_history": [{"loss": 4 / step}]}
    Path(f"run/checkpoint-{step}/trainer_state.json").write_text(json.dumps(state))

Path("sft.py").write_text('''from datasets import load_dataset
from trl import SFTConfig, SFTTrainer

rows = load_dataset("json", data_files="data.jsonl")
SFTTrainer("tokenizer", SFTConfig(max_length=32, assistant_only_loss=True), train_dataset=rows["train"])
''')
`;

const editor = useEditor({ prepare: (folder) => python(folder, FINE_TUNE) });
const { panel, shown } = editor;
const inspect = (folder) => editor.code.fromExplorer(folder, "weightlint", "Inspect Weights…");

test("a load that reading cannot resolve is dry-run, and the editor learns from it", async () => {
  const { code, folder } = editor;
  await code.openFile("finetune.py");
  await code.quickFix("args.resume", "Check by Running…");
  await code.choose("python finetune.py --resume checkpoints/ddp.pt");
  const confirmation = code.page.locator(".quick-input-widget", { hasText: "This runs your code" });
  await confirmation.locator("input[type=text]").press("Enter");

  await code.tree("Last Run", { wanted: "0 of 39 parameters" });
  expect((await code.problems("key-mismatch")).join()).toContain("weightlint run");
  await code.openFile("finetune.py");
  await until("the hint", async () => (await code.text()).includes("loads 0 of 39"));
  expect(existsSync(join(folder, "checkpoints", "tuned.pt"))).toBe(false);

  await code.page.locator(".sidebar .monaco-list-row", { hasText: "ddp.pt → LlamaForCausalLM" }).click();
  await shown("saved from DataParallel");
  await panel().getByRole("button", { name: "Apply the repair" }).click();
  await shown("39 matched");
});

test("a trainer's lens shows its data with its own settings", async () => {
  const { code } = editor;
  await code.closeEditors();
  await code.openFile("sft.py");
  await code.page.locator(".codelens-decoration").getByText("Show Training Data").click();
  await shown("lose the end of their answer at 32 tokens");
});

test("a run's folder names its last sound checkpoint, and two of them compare", async () => {
  const { code } = editor;
  await code.closeEditors();
  await code.command("View: Show Explorer");
  await inspect(/^run/);
  await shown("NaN from step 10; the last sound one is checkpoint-8");
  await shown("Drift from the one before");
  for (const name of ["checkpoint-4", "checkpoint-2"]) await panel().getByRole("checkbox", { name }).check();
  await panel().getByRole("button", { name: "Compare Two" }).click();
  await code.page.getByRole("tab", { name: "checkpoint-2 ↔ checkpoint-4" }).waitFor();
  await shown("Only q_proj and v_proj changed");
});

test("a merge that was applied twice is told", async () => {
  const { code } = editor;
  await code.closeEditors();
  await code.fromExplorer(/^base/, "weightlint", "Compare Weights…");
  await code.choose("twice");
  await panel().getByRole("button", { name: "Check a Merge…" }).click();
  await code.choose("adapter", "The adapter that was merged");
  await shown("The update was applied twice");
});

test("a model says what it was compared with, and its memory follows the context", async () => {
  await editor.code.closeEditors();
  await inspect(/^base/);
  await shown("with LlamaForCausalLM");
  await panel().getByRole("tab", { name: "Memory" }).click();
  await panel().getByLabel("Context in tokens").fill("1000");
  // 4 layers, keys and values, 2 heads of 16, and 4 bytes.
  await shown(`${((1000 * 4 * 2 * 2 * 16 * 4) / 1e6).toFixed(1)} MB`);
});
