"""How much the side bar asks of the disk before it shows its first rows."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import save_file

from benchmarks.harness import Count, Result, SystemCalls
from support.server import Client

MOST_CALLS = 3000


def run(scratch: Path) -> Iterator[Result]:
    lora = _save_lora(scratch / "lora.safetensors")
    (loras := scratch / "collection" / "loras").mkdir(parents=True)
    for number in range(3000):
        os.link(lora, loras / f"style-{number}.safetensors")
    yield _first_rows("First rows of 3,000 LoRAs", loras.parent)

    checkpoint = _save_checkpoint(scratch / "checkpoint")
    for runs, job in (1, "First rows of 500 checkpoints"), (20, "The same, in 20 runs"):
        project = scratch / f"project-{runs}"
        for number in range(500):
            (folder := project / "runs" / f"run-{number % runs}" / f"checkpoint-{number * 100}").mkdir(parents=True)
            for file in checkpoint.iterdir():
                os.link(file, folder / file.name)
        yield _first_rows(job, project)


def _first_rows(job: str, root: Path) -> Result:
    counter = SystemCalls(root)
    command = counter.traced([sys.executable, "-m", "weightlint", "serve"])
    with Client(root, command=command) as client, counter.counting() as made:
        catalog = client.request("weightlint/workspace/models", {"roots": [root.as_uri()]})
    assert catalog["next_pages"] and not any(entry["severity"] for entry in catalog["models"])
    note = f"{len(catalog['models'])} rows, each with its kind, size and faults, and a row that leads to the next page."
    return Result(job, Count(len(made)), f"{MOST_CALLS:,} at most", len(made) <= MOST_CALLS, note=note)


def _save_lora(path: Path) -> Path:
    """As kohya's scripts save one, in half precision, where each of 304 alphas lies between its matrices."""
    tensors = {}
    for block in range(76):
        for name in "to_q", "to_k", "to_v", "to_out_0":
            stem = f"lora_unet_mid_block_attentions_0_transformer_blocks_{block}_attn1_{name}"
            tensors[f"{stem}.lora_down.weight"] = torch.ones(4, 1280, dtype=torch.float16)
            tensors[f"{stem}.lora_up.weight"] = torch.ones(1280, 4, dtype=torch.float16)
            tensors[f"{stem}.alpha"] = torch.tensor(4, dtype=torch.float16)
    save_file(tensors, path)
    return path


def _save_checkpoint(folder: Path) -> Path:
    """With the files that transformers' Trainer saves."""
    folder.mkdir()
    model = torch.nn.Linear(8, 8)
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.ones(8)).sum().backward()
    optimizer.step()
    save_file(model.state_dict(), folder / "model.safetensors")
    torch.save(optimizer.state_dict(), folder / "optimizer.pt")
    torch.save({"last_epoch": 1}, folder / "scheduler.pt")
    torch.save({"cpu": torch.get_rng_state()}, folder / "rng_state.pth")
    torch.save({"seed": 42}, folder / "training_args.bin")
    for name in "config", "generation_config", "tokenizer_config", "trainer_state":
        (folder / f"{name}.json").write_text("{}")
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"type": "BPE", "vocab": {"a": 0}, "merges": []}}))
    return folder
