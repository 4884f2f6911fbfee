"""Listing and consolidating a distributed checkpoint, and the values of quantized weights."""

import io
import os
import pickle
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
import torch
from torch.distributed.checkpoint import metadata as dcp
from torch.distributed.checkpoint.filesystem import _StorageInfo

from benchmarks import values
from benchmarks.harness import WEIGHTLINT, Result, process, python
from benchmarks.values import GIB, SIDE, TENSOR_BYTES
from support.weight_files import safetensors_bytes

LIST_SCRIPT = """
import sys
from torch.distributed.checkpoint import FileSystemReader
for name, entry in FileSystemReader(sys.argv[1]).read_metadata().state_dict_metadata.items():
    print(name, entry.size)
"""
JOIN_SCRIPT = """
import os, sys
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
dcp_to_torch_save(sys.argv[1], sys.argv[2])
os.fsync(os.open(sys.argv[2], os.O_RDONLY))
"""
#: Each defines `weights(path)`, which yields names with real values.
DEQUANTIZERS = {
    "Q4_K": """
import gguf
def weights(path):
    for tensor in gguf.GGUFReader(path).tensors:
        yield tensor.name, torch.from_numpy(gguf.dequantize(tensor.data, tensor.tensor_type))
""",
    "NF4": """
from bitsandbytes.functional import QuantState, dequantize_4bit
def weights(path):
    with safe_open(path, "pt") as file:
        for name in (key for key in file.keys() if key.endswith(".weight")):
            parts = {key: file.get_tensor(key) for key in file.keys() if key.startswith(name + ".")}
            yield name, dequantize_4bit(file.get_tensor(name), QuantState.from_dict(parts, "cpu")).float()
""",
}
LOOPS = {
    "stats": """
for name, t in weights(sys.argv[1]):
    print(name, t.min(), t.max(), t.mean(), t.std(), t.isnan().sum(), t.isinf().sum(), (t == 0).sum())
""",
    "diff": """
with safe_open(sys.argv[1], "pt") as original:
    for name, t in weights(sys.argv[2]):
        a = original.get_tensor(name).float()
        change = t - a
        print(name, change.abs().max(), change.norm() / a.norm())
""",
}


def run(scratch: Path) -> Iterator[Result]:
    yield from _listing(scratch)
    yield _consolidating(scratch)
    for size in 1, 10:
        yield from _quantized(scratch, size)


def _write_dcp(folder: Path, ranks: int, count: int, filled: bool) -> Path:
    """As torch lays it out, with each tensor cut by rows. Unless it is `filled`, the chunks are holes."""
    folder.mkdir()
    rows = -(-SIDE // ranks)
    entries = {f"layers.{number}.weight": [] for number in range(count)}
    places = {}
    for rank, top in enumerate(range(0, SIDE, rows)):
        chunk, corner = torch.randn(min(rows, SIDE - top), SIDE).bfloat16(), torch.Size([top, 0])
        torch.save(chunk, saved := io.BytesIO())
        with (folder / f"__{rank}_0.distcp").open("wb") as file:
            for number, (name, chunks) in enumerate(entries.items()):
                chunks.append(dcp.ChunkStorageMetadata(corner, chunk.shape))
                place = _StorageInfo(f"__{rank}_0.distcp", number * saved.tell(), saved.tell())
                places[dcp.MetadataIndex(name, corner, rank)] = place
                if filled:
                    file.write(saved.getvalue())
            file.truncate(count * saved.tell())
            os.fsync(file.fileno())
    properties, shape = dcp.TensorProperties(torch.bfloat16), torch.Size([SIDE, SIDE])
    tensors = {name: dcp.TensorStorageMetadata(properties, shape, chunks) for name, chunks in entries.items()}
    routes = {name: (name,) for name in entries}
    (folder / ".metadata").write_bytes(pickle.dumps(dcp.Metadata(tensors, routes, places)))
    return folder


def _listing(scratch: Path) -> Iterator[Result]:
    count = 16 * 10**9 // TENSOR_BYTES
    folders = [_write_dcp(scratch / f"ranks-{ranks}", ranks, count, filled=False) for ranks in (8, 80)]
    few, many = (process([WEIGHTLINT, "inspect", folder]) for folder in folders)
    scripts = [python(LIST_SCRIPT, folder) for folder in folders]
    note = f"{count} tensors (sparse). The script uses torch's metadata reader."
    met = 5 * few.seconds <= scripts[0].seconds
    yield Result("List a 16 GB checkpoint of 8 ranks", few, "5 times as fast as the script", met, scripts[0], note=note)
    yield Result("The same, of 80 ranks", many, "linear", many.seconds <= 12 * few.seconds, scripts[1], note=note)


def _consolidating(scratch: Path) -> Result:
    folder, out = _write_dcp(scratch / "filled", 8, 4 * GIB // TENSOR_BYTES, filled=True), scratch / "out.safetensors"
    ours = process([WEIGHTLINT, "convert", folder, out], 1)
    out.unlink()
    script = python(JOIN_SCRIPT, folder, out, runs=1)
    out.unlink()
    shutil.rmtree(folder)
    met = 2 * ours.seconds <= script.seconds and (ours.megabytes or 0) < 300
    note = "The script is `dcp_to_torch_save`. Both wait for the disk."
    return Result("Consolidate 4 GiB of 8 ranks", ours, "twice as fast; under 300 MB", met, script, note=note)


def _quantized(scratch: Path, size: int) -> Iterator[Result]:
    count, original = size * GIB // TENSOR_BYTES, scratch / "original.safetensors"
    weights = 0.02 * np.random.default_rng(0).standard_normal((SIDE, SIDE), dtype=np.float32)
    values.write(original, [values.bfloat16(weights)] * count)
    for scheme, write in ("Q4_K", _write_q4_k), ("NF4", _write_nf4):
        path = write(scratch, weights, count)
        for command, paths in ("stats", [path]), ("diff", [original, path]):
            source = f"import sys, torch\nfrom safetensors import safe_open\n{DEQUANTIZERS[scheme]}{LOOPS[command]}"
            ours = process([WEIGHTLINT, command, *paths, "--json"], runs=1, statuses=(0, 1))
            script = process([sys.executable, "-c", source, *paths], runs=1)
            met = 3 * ours.seconds <= script.seconds and (ours.megabytes or 0) < 300
            note = "The size is that of the weights in bf16. The script loops over the library's dequantizer."
            job = f"`{command}` of {scheme}, {size} GiB"
            yield Result(job, ours, "3 times as fast as the script; under 300 MB", met, script, note=note)
        path.unlink()
    original.unlink()


def _write_q4_k(scratch: Path, weights: np.ndarray, count: int) -> Path:
    """Random codes under small scales, since `gguf` cannot quantize to this type."""
    kind = gguf.GGMLQuantizationType.Q4_K
    length, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.random.default_rng(0).integers(256, size=(weights.size // length, size), dtype=np.uint8)
    blocks[:, :4] = np.full(2, 1e-4, np.float16).view(np.uint8)
    writer = gguf.GGUFWriter(scratch / "q4_k.gguf", "test")
    for number in range(count):
        writer.add_tensor(f"layers.{number}.weight", blocks.reshape(SIDE, -1), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return scratch / "q4_k.gguf"


def _write_nf4(scratch: Path, weights: np.ndarray, count: int) -> Path:
    from bitsandbytes.functional import quantize_4bit

    codes, state = quantize_4bit(torch.from_numpy(weights), quant_type="nf4")
    parts = {"weight": codes} | {f"weight.{name}": part for name, part in state.as_dict(packed=True).items()}
    header, end = {}, 0
    for number in range(count):
        for name, part in parts.items():
            start, end = end, end + part.nbytes
            dtype = "U8" if part.dtype == torch.uint8 else "F32"
            header[f"layers.{number}.{name}"] = {
                "dtype": dtype,
                "shape": list(part.shape),
                "data_offsets": [start, end],
            }
    layer = b"".join(part.numpy().tobytes() for part in parts.values())
    with (scratch / "nf4.safetensors").open("wb") as file:
        file.writelines([safetensors_bytes(header), *[layer] * count])
    return scratch / "nf4.safetensors"
