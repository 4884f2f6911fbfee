"""`check` of a model's folder, and of a run with 500 checkpoints."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.fit import LLAMA_8B
from benchmarks.formats import write_sparse
from benchmarks.harness import WEIGHTLINT, Result, process, python

IMPORTS = "import torch; from transformers import LlamaForCausalLM"


def run(scratch: Path) -> Iterator[Result]:
    folder = write_llama_8b(scratch / "llama")
    imports = python(IMPORTS)
    first = process([WEIGHTLINT, "check", folder], 1)
    note = "Llama 8B (sparse). The floor imports torch and that model's class."
    met = first.seconds < 1.5 * imports.seconds
    yield Result("`check` of a model folder, first time", first, "one import", met, floor=imports, note=note)
    again = process([WEIGHTLINT, "check", folder])
    yield Result("`check` of a model folder, again", again, "under 300 ms", again.seconds < 0.3, note=note)

    few, many = (_write_run(scratch / f"run-{count}", folder, count) for count in (50, 500))
    for command in "check", "inspect":
        tenth, whole = (process([WEIGHTLINT, command, checkpoints], 1) for checkpoints in (few, many))
        met = whole.seconds <= 12 * tenth.seconds and (whole.megabytes or 0) < 300
        note = f"`{command}` of 50 takes {tenth.seconds:.2f} s. The model was built once, above."
        yield Result(f"`{command}` of 500 checkpoints of it", whole, "linear; under 300 MB", met, note=note)


def write_llama_8b(folder: Path) -> Path:
    """Its weights are holes, which read as zeros."""
    import torch
    import transformers

    config = transformers.AutoConfig.for_model(**LLAMA_8B, dtype="bfloat16")
    config.save_pretrained(folder)
    with torch.device("meta"):
        state = transformers.AutoModelForCausalLM.from_config(config).state_dict()
    write_sparse(folder / "model.safetensors", {name: tuple(tensor.shape) for name, tensor in state.items()})
    return folder


def _write_run(run: Path, model: Path, count: int) -> Path:
    for step in range(1, count + 1):
        checkpoint = shutil.copytree(model, run / f"checkpoint-{step}", copy_function=os.link)
        state = {"global_step": step, "log_history": [{"loss": 1 / logged} for logged in range(1, step + 1)]}
        (checkpoint / "trainer_state.json").write_text(json.dumps(state))
    return run
