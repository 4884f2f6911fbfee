"""Fitting many keys, fitting against a model folder, and converting a large file."""

import json
import os
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import WEIGHTLINT, Result, Timing, process, python

PARTS = ["attn.q", "attn.k", "attn.v", "attn.out", "mlp.up"]
KEYS = 100_000
#: How the source spells a name of the target's.
MISFITS = {
    "a `module.` prefix": lambda name: f"module.{name}",
    "a renamed stack": lambda name: name.replace("model.layers.", "model.blocks."),
    "a block renamed in each of 10,000 layers": lambda name: name.replace(".mlp.", ".feed_forward."),
}
LLAMA_8B = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "vocab_size": 128256,
    "intermediate_size": 14336,
    "num_key_value_heads": 8,
}

COMPARE_SCRIPT = """
import subprocess
import sys
from safetensors import safe_open
a, b = (safe_open(path, "pt") for path in sys.argv[1:])
ours, theirs = ({key: file.get_slice(key).get_shape() for key in file.keys()} for file in (a, b))
print(sorted(ours.keys() - theirs.keys()), sorted(theirs.keys() - ours.keys()))
"""
HEADER_FLOOR = """
import json, sys
for path in sys.argv[1:]:
    file = open(path, "rb")
    json.loads(file.read(int.from_bytes(file.read(8), "little")))
"""
META_SCRIPT = """
import sys, torch
from safetensors import safe_open
from transformers import AutoConfig, AutoModelForCausalLM
with torch.device("meta"):
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(sys.argv[2]))
print(model.state_dict().keys() ^ set(safe_open(sys.argv[1], "pt").keys()))
"""
CONVERT_SCRIPT = """
import os, sys
from safetensors.torch import load_file, save_file
save_file({key.removeprefix("module."): value for key, value in load_file(sys.argv[1]).items()}, sys.argv[2])
os.fsync(os.open(sys.argv[2], os.O_RDONLY))
"""


def run(scratch: Path) -> Iterator[Result]:
    yield from _many_keys(scratch)
    yield from _folder(scratch)
    yield _convert(scratch)


def _write(path: Path, shapes: dict[str, list[int]], filled: bool = False) -> Path:
    """Half-precision tensors: holes, or random bytes where they will be read."""
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * shape[0] * (shape[1:] or [1])[0]
        header[name] = {"dtype": "F16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        if filled:
            file.writelines([os.urandom(2**24)] * (end // 2**24))
        file.truncate(8 + len(text) + end)
        file.flush()
        os.fsync(file.fileno())
    return path


def _many_keys(scratch: Path) -> Iterator[Result]:
    shapes = {
        f"model.layers.{layer}.{part}.{leaf}": shape
        for layer in range(KEYS // len(PARTS) // 2)
        for part in PARTS
        for leaf, shape in (("weight", [8, 8]), ("bias", [8]))
    }
    target = _write(scratch / "target.safetensors", shapes)
    listing = 2 * process([WEIGHTLINT, "inspect", target, "--json"], 3).seconds
    script, floor = python(COMPARE_SCRIPT, target, target, runs=1), python(HEADER_FLOOR, target, target)
    note = f"`inspect` lists both in {listing:.2f} s. The script finds no repair; the floor parses both headers."
    for misfit, spelled in MISFITS.items():
        source = _write(scratch / "source.safetensors", {spelled(name): shape for name, shape in shapes.items()})
        command = [WEIGHTLINT, "fit", source, target, "--json"]
        if not json.loads(subprocess.run(command, capture_output=True).stdout)["fits_with_rules"]:
            raise RuntimeError(f"no repair was found for {misfit}")
        ours = process(command, 3, statuses=(1,))
        job = f"`fit` of two files of {KEYS:,} keys, repairing {misfit}"
        met = ours.seconds <= 2 * listing
        yield Result(job, ours, "At most twice the time of listing both", met, script, floor, note=note)


def _folder(scratch: Path) -> Iterator[Result]:
    (folder := scratch / "llama").mkdir()
    (folder / "config.json").write_text(json.dumps(LLAMA_8B))
    source = _write(scratch / "embedding.safetensors", {"model.embed_tokens.weight": [128256, 4096]})
    command = ["env", f"WEIGHTLINT_CACHE={scratch / 'cache'}", WEIGHTLINT, "fit", source, folder]
    script = python(META_SCRIPT, source, folder, runs=1)
    imports = python("import torch; from transformers import LlamaForCausalLM", runs=1)
    first = process(command, 1, statuses=(1,))
    note = "The script builds Llama 8B on the meta device; the floor imports torch and that model's class."
    job = "`fit` against a model folder"
    met = first.seconds < 1.5 * imports.seconds
    yield Result(f"{job}, first time", first, "One import of torch and transformers", met, script, imports, note=note)
    again, torch_alone = process(command, statuses=(1,)), python("import torch", runs=1)
    note = f"Importing torch alone takes {torch_alone.seconds:.2f} s."
    yield Result(
        f"{job}, again", again, "No import of either", again.seconds < torch_alone.seconds / 2, script, note=note
    )


def _convert(scratch: Path) -> Result:
    shapes = {f"module.layers.{layer}.weight": [8192, 8192] for layer in range(32)}
    source, out = _write(scratch / "large.safetensors", shapes, filled=True), scratch / "out.safetensors"

    def writing(command: list[object], runs: int = 2) -> Timing:
        timings = []
        for _ in range(runs):
            timings.append(process(command, 1))
            out.unlink()
        return min(timings, key=lambda timing: timing.seconds)

    floor = writing(["sh", "-c", 'cp "$0" "$1" && sync "$1"', source, out])
    ours = writing([WEIGHTLINT, "convert", source, out, "--rule", "strip:module."])
    script = writing([sys.executable, "-c", CONVERT_SCRIPT, source, out], runs=1)
    source.unlink()
    return Result(
        "`convert` of 4 GiB",
        ours,
        "Under 300 MB; within twice the time of `cp` plus `sync`",
        ours.seconds <= 2 * floor.seconds and (ours.megabytes or 0) < 300,
        script,
        floor,
        note="The script is `load_file` and `save_file`; the floor is `cp` plus `sync`.",
    )
