"""Statistics, differences and pictures of bf16 weights, read from the page cache."""

import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import WEIGHTLINT, Result, calls, process, python
from support.server import Client

SIDE = 4096
TENSOR_BYTES = 2 * SIDE**2
GIB = 2**30

STATS_LOOP = """
import sys, torch
from safetensors import safe_open
with safe_open(sys.argv[1], "pt") as file:
    for name in file.keys():
        t = file.get_tensor(name).float()
        print(name, t.min(), t.max(), t.mean(), t.std(), t.isnan().sum(), t.isinf().sum(), (t == 0).sum())
"""
DIFF_LOOP = """
import sys, torch
from safetensors import safe_open
with safe_open(sys.argv[1], "pt") as first, safe_open(sys.argv[2], "pt") as second:
    for name in first.keys():
        a, b = first.get_tensor(name), second.get_tensor(name)
        if not torch.equal(a, b):
            a, b = a.float(), b.float()
            change = b - a
            print(name, change.abs().max(), change.norm() / a.norm())
"""
READ_ONCE = """
import sys
buffer = bytearray(2**20)
for path in sys.argv[1:]:
    with open(path, "rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
"""
PICTURE_SCRIPT = """
import sys, torch
from safetensors import safe_open
with safe_open(sys.argv[1], "pt") as file:
    t = file.get_tensor("layers.0.weight").float()
print(t.mean(), t.std(), t.histc(96), torch.nn.functional.adaptive_max_pool2d(t.abs()[None], 128))
"""


def run(scratch: Path, sizes: tuple[int, ...] = (1, 10)) -> Iterator[Result]:
    a, b = scratch / "a.safetensors", scratch / "b.safetensors"
    random = np.random.default_rng(0)
    weights = 0.02 * random.standard_normal(SIDE**2, dtype=np.float32)
    old, new = bfloat16(weights), bfloat16(weights + 0.001 * random.standard_normal(SIDE**2, dtype=np.float32))
    for size in sizes:
        count, runs = size * GIB // TENSOR_BYTES, 3 if size == 1 else 1
        write(a, [old] * count)
        yield beside_torch(f"`stats`, {size} GiB", "stats", STATS_LOOP, [a], runs)
        if size == 1:
            yield first_picture(a)
            write(b, [old if number % 8 else new for number in range(count)])
            yield beside_torch("`diff`, 1 GiB a side, an eighth changed", "diff", DIFF_LOOP, [a, b], runs)
        write(b, [new] * count)
        yield beside_torch(f"`diff`, {size} GiB a side, all changed", "diff", DIFF_LOOP, [a, b], runs)
        a.unlink()
        b.unlink()


def beside_torch(job: str, command: str, loop: str, paths: list[Path], runs: int) -> Result:
    floor = python(READ_ONCE, *paths)  # First, since it also fills the page cache.
    ours = process([WEIGHTLINT, command, *paths, "--json"], runs=3, statuses=(0, 1))
    script = python(loop, *paths, runs=runs)
    met = 3 * ours.seconds <= script.seconds and (ours.megabytes or 0) < 250
    note = (
        f"Script: a torch loop over `safe_open`. Floor: reading the bytes once, on one core; "
        f"this takes {ours.seconds / floor.seconds:.1f} times as long."
    )
    return Result(job, ours, "3 times as fast as the script; under 250 MB", met, script, floor, note=note)


def first_picture(path: Path) -> Result:
    names = (f"layers.{number}.weight" for number in itertools.count())
    with Client(path.parent) as client:

        def draw() -> None:
            assert client.request("weightlint/tensor/picture", {"uri": path.as_uri(), "name": next(names)})["heat_map"]

        draw()  # Starts the worker.
        ours = calls(draw, runs=20)
    note = "Statistics, histogram and heat map of a tensor not yet read, through the server; 95th percentile."
    job = "First picture of a 4096 × 4096 tensor"
    return Result(job, ours, "Under 300 ms", ours.seconds < 0.3, python(PICTURE_SCRIPT, path, runs=1), note=note)


def bfloat16(values: np.ndarray) -> bytes:
    return (values.view(np.uint32) >> 16).astype("<u2").tobytes()


def write(path: Path, tensors: list[bytes]) -> None:
    """By hand, since the library would hold the whole file in memory."""
    entries = {
        f"layers.{at}.weight": {
            "dtype": "BF16",
            "shape": [SIDE, SIDE],
            "data_offsets": [at * TENSOR_BYTES, (at + 1) * TENSOR_BYTES],
        }
        for at in range(len(tensors))
    }
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    with path.open("wb") as file:
        file.writelines([len(header).to_bytes(8, "little"), header, *tensors])
        file.flush()
        os.fsync(file.fileno())  # Or writing it out would compete with what is timed.
