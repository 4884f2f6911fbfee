"""Adds what the screenshots show to an example workspace: SmolLM2, a LoRA, their merge, a run and a tokenizer."""

import json
import shutil
import sys
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainerCallback, TrainingArguments

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ("config.json", "generation_config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
MINIMIND = Path(__file__).resolve().parents[2] / "shared" / "tokenizers" / "minimind"
STEPS = 6


def train_lora(base: Path, data: Path, out: Path, merged: Path) -> None:
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(base)
    config = LoraConfig(
        r=8, lora_alpha=16, target_modules="all-linear", rank_pattern={"q_proj": 16, "v_proj": 16, "down_proj": 4}
    )
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32), config)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    for line in data.read_text(encoding="utf-8").splitlines()[:STEPS]:
        batch = tokenizer.apply_chat_template(json.loads(line)["messages"], return_dict=True, return_tensors="pt")
        model(**batch, labels=batch["input_ids"]).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.peft_config["default"].base_model_name_or_path = MODEL
    model.save_pretrained(out, save_embedding_layers=False)
    model.merge_and_unload().to(torch.bfloat16).save_pretrained(merged)


class Overflow(TrainerCallback):
    """One NaN, which spreads as it does after a real overflow."""

    def on_step_end(self, args, state, control, model, **_):
        if state.global_step == 65:
            model.lm_head.weight.data[0, 0] = torch.nan


def train_until_it_diverges(workspace: Path) -> None:
    tokenizer = AutoTokenizer.from_pretrained(workspace / "tokenizer")
    lines = (workspace / "data.jsonl").read_text(encoding="utf-8").splitlines()
    chats = [tokenizer.apply_chat_template(json.loads(line)["messages"])["input_ids"] for line in lines]
    settings = {"max_steps": 80, "save_steps": 10, "logging_steps": 10, "per_device_train_batch_size": 1}
    arguments = TrainingArguments(workspace / "run", learning_rate=3e-3, use_cpu=True, report_to="none", **settings)
    model = AutoModelForCausalLM.from_pretrained(workspace / "base")
    rows = [{"input_ids": ids, "labels": ids} for ids in chats]
    Trainer(model, arguments, train_dataset=rows, callbacks=[Overflow()]).train()


def main(workspace: Path) -> None:
    base = workspace / MODEL.partition("/")[2]
    base.mkdir(exist_ok=True)
    for name in FILES:
        shutil.copyfile(hf_hub_download(MODEL, name), base / name)
    shutil.copytree(MINIMIND, workspace / "minimind", ignore=shutil.ignore_patterns("expected*"), dirs_exist_ok=True)
    train_until_it_diverges(workspace)
    train_lora(base, workspace / "data.jsonl", workspace / "lora", workspace / "merged")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
