"""Listing weight files, as a whole process."""

import math
import shutil
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from huggingface_hub import save_torch_state_dict

from benchmarks.harness import WEIGHTLINT, Count, Result, Timing, process, python, system_calls
from support.weight_files import PAST_LIMITS, safetensors_bytes, write_gguf

SAFE_OPEN = """
import sys; from safetensors import safe_open
with safe_open(sys.argv[1], framework="pt") as file:
    for name in file.keys(): print(name, file.get_slice(name).get_shape())
"""
TORCH_LOAD = """
import sys, torch
for name, tensor in torch.load(sys.argv[1], map_location="cpu").items(): print(name, tensor.shape)
"""
GGUF_READER = """
import sys, gguf
for tensor in gguf.GGUFReader(sys.argv[1]).tensors: print(tensor.name, tensor.shape)
"""
HEADER_FLOOR = """
import json, sys
file = open(sys.argv[1], "rb"); print(len(json.loads(file.read(int.from_bytes(file.read(8), "little")))))
"""
ZIP_FLOOR = """
import sys, zipfile
archive = zipfile.ZipFile(sys.argv[1]); print(len(archive.read(archive.namelist()[0])))
"""
READ_FLOOR = "import sys; print(len(open(sys.argv[1], 'rb').read()))"
#: Netron's own readers under Node, without its window.
NETRON = """
import fs from "node:fs"; import path from "node:path"; import { pathToFileURL } from "node:url";
const [home, file] = process.argv.slice(1), load = (id) => import(pathToFileURL(path.join(home, `${id}.js`)));
const [view, node] = await Promise.all([load("view"), load("node")]), { size, mtimeMs } = fs.statSync(file);
const host = {
  identifier: path.basename(file), stream: new node.FileStream(file, 0, size, mtimeMs), entries: new Map(),
  require: load, asset: async (name) => fs.readFileSync(path.join(home, name), "utf-8"),
  fetch: async (name) => { throw new Error(name); }, error(error) { throw error; }, event() {},
};
console.log((await new view.ModelFactoryService(host).open(host)).format);
"""
PEER = "The peer is Netron's reader under Node, without drawing."


def inspect(path: Path, *flags: str, runs: int = 9) -> Timing:
    return process([WEIGHTLINT, "inspect", path, *flags], runs)


def netron(path: Path) -> Timing | None:
    installed = find_spec("netron")
    if not (installed and installed.origin and shutil.which("node")):
        return None
    home = path.with_name("netron")
    if not home.exists():
        shutil.copytree(Path(installed.origin).parent, home)
        (home / "package.json").write_text('{"type": "module"}')
    return process(["node", "--input-type=module", "-e", NETRON, home, path], runs=1)


def listing(job: str, path: Path, script: str, floor: str, factor: int, megabytes: float = math.inf) -> Result:
    ours, theirs = inspect(path), python(script, path, runs=1 if script is GGUF_READER else 3)
    met = theirs.seconds >= factor * ours.seconds and (ours.megabytes or 0) < megabytes
    target = f"{factor}× the script" + (f", under {megabytes} MB" if math.isfinite(megabytes) else "")
    name = {SAFE_OPEN: '`safe_open(framework="pt")`', TORCH_LOAD: "`torch.load`", GGUF_READER: "`gguf.GGUFReader`"}
    peer = netron(path)
    note = f"The script lists it with {name[script]}. {PEER if peer else ''}".strip()
    return Result(job, ours, target, met, theirs, python(floor, path, runs=9), peer, note)


def decoder_shapes(width: int, hidden: int, vocabulary: int, layers: int) -> dict[str, tuple[int, ...]]:
    layer = {f"self_attn.{name}_proj": (width if name in "qo" else width // 4, width) for name in "qkvo"}
    layer |= {"mlp.gate_proj": (hidden, width), "mlp.up_proj": (hidden, width), "mlp.down_proj": (width, hidden)}
    layer |= {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    shapes = {f"model.layers.{at}.{name}": shape for at in range(layers) for name, shape in layer.items()}
    shapes |= {"model.embed_tokens": (vocabulary, width), "model.norm": (width,), "lm_head": (vocabulary, width)}
    return {f"{name}.weight": shape for name, shape in shapes.items()}


def write_sparse(path: Path, shapes: dict[str, tuple[int, ...]]) -> Path:
    header, end = {}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [end, end := end + 2 * math.prod(shape)]}
    with path.open("wb") as file:
        file.truncate(file.write(safetensors_bytes(header)) + end)
    return path


def experts(count: int) -> dict[str, torch.Tensor]:
    return {f"model.layers.{at // 100}.experts.{at % 100}.weight": torch.zeros(4, 4) for at in range(count)}


def write_shards(tensors: dict[str, torch.Tensor], folder: Path) -> None:
    folder.mkdir()
    save_torch_state_dict(tensors, folder, max_shard_size=len(tensors) * 8)


WRITERS: dict[str, Callable[[dict[str, torch.Tensor], Path], object]] = {
    "safetensors": safetensors.torch.save_file,
    "shards": write_shards,
    "torch zip": torch.save,
    "torch legacy": lambda tensors, path: torch.save(tensors, path, _use_new_zipfile_serialization=False),
    "GGUF": lambda tensors, path: write_gguf(path, {name: tensor.numpy() for name, tensor in tensors.items()}),
}


def growth(scratch: Path) -> Iterator[Result]:
    few, many = experts(10_000), experts(100_000)
    for name, write in WRITERS.items():
        timings = []
        for tensors in (few, many):
            write(tensors, path := scratch / f"{name}-{len(tensors)}")
            timings.append(inspect(path, "--json", runs=3))
        small, large = timings
        time, memory = large.seconds / small.seconds, (large.megabytes or 0) / (small.megabytes or 1)
        note = f"{time:.1f}× the time and {memory:.1f}× the memory of 10,000 tensors, both with `--json`."
        yield Result(f"100,000 tensors, {name}", large, "12× a tenth of them", max(time, memory) <= 12, note=note)


def refusals(scratch: Path) -> Result:
    timings = []
    for name, make in PAST_LIMITS.items():
        (path := scratch / name).write_bytes(make())
        timings.append(process([WEIGHTLINT, "inspect", path], runs=1, statuses=(1,)))
    worst = Timing(max(timing.seconds for timing in timings), max(timing.megabytes or 0 for timing in timings))
    met = worst.seconds < 2 and (worst.megabytes or 0) < 500
    note = f"The longest time and the most memory among {len(timings)} files, each past a limit."
    return Result("Refuse a file past a limit", worst, "2 s, 500 MB", met, note=note)


def alphas(scratch: Path) -> Result:
    """safetensors sorts by dtype, so float32 alphas lie side by side before float16 factors."""
    calls = {}
    for count in 2, 304:
        tensors = {}
        for number in range(count):
            tensors[f"lora_unet_{number}.lora_down.weight"] = torch.ones(16, 640, dtype=torch.float16)
            tensors[f"lora_unet_{number}.lora_up.weight"] = torch.ones(640, 16, dtype=torch.float16)
            tensors[f"lora_unet_{number}.alpha"] = torch.tensor(number + 1.0)
        path = scratch / f"alphas-{count}" / "lora.safetensors"
        path.parent.mkdir()
        safetensors.torch.save_file(tensors, path)
        calls[count] = len(system_calls([WEIGHTLINT, "inspect", path], path.parent))
    target = "under 10 more than one with 2"
    note = f"One with 2 takes {calls[2]}."
    return Result("A LoRA with 304 alphas", Count(calls[304]), target, calls[304] - calls[2] < 10, note=note)


def run(scratch: Path) -> Iterator[Result]:
    large = write_sparse(scratch / "8b.safetensors", decoder_shapes(4096, 14336, 128256, 32))
    yield listing("A 16 GB `.safetensors` (sparse)", large, SAFE_OPEN, HEADER_FLOOR, 15, 80)

    shapes = decoder_shapes(1024, 4096, 32000, 31)
    torch.save({name: torch.ones(shape, dtype=torch.bfloat16) for name, shape in shapes.items()}, scratch / "1g.pt")
    yield listing("A 1 GiB `.pt`", scratch / "1g.pt", TORCH_LOAD, ZIP_FLOOR, 15, 80)

    torch.save(experts(20_000), scratch / "many.pt")
    yield listing("A `.pt` of 20,000 tensors", scratch / "many.pt", TORCH_LOAD, ZIP_FLOOR, 4)

    def add_the_rest(writer):
        writer.add_token_types([1] * 150_000)
        writer.add_token_merges([f"tok en{number}" for number in range(150_000)])

    arrays = {f"blk.{at}.ffn_up.weight": np.zeros((4, 4), np.float16) for at in range(291)}
    path = write_gguf(scratch / "model.gguf", arrays, (f"token{number}" for number in range(150_000)), add_the_rest)
    yield listing("A GGUF with 150,000 tokens", path, GGUF_READER, READ_FLOOR, 30)
    yield from growth(scratch)
    yield refusals(scratch)
    yield alphas(scratch)
