"""Adapters and bases to test with: the shared headers, and sparse files made from the published models' layers."""

import gzip
import json
import math
import os
import struct
from functools import cache

import pytest

from support.inputs import SHARED, shared

CASES = sorted(path.name.removesuffix(".json.gz") for path in SHARED.glob("adapters/cases/*.json.gz")) or ["absent"]
_FORMATS = {"F64": "<d", "I64": "<q", "F32": "<f", "I32": "<i", "F16": "<e", "BF16": "<e", "I8": "b", "U8": "B"}


def load_case(name):
    return json.loads(gzip.decompress(shared(f"adapters/cases/{name}.json.gz").read_bytes()))


@cache
def bases():
    return json.loads(gzip.decompress(shared("adapters/bases.json.gz").read_bytes()))


def base_layers(model, names="diffusers"):
    return next(base["modules"] for base in bases() if (base["model"], base["names"]) == (model, names))


def write_sparse(path, tensors, values=None, metadata=None):
    """`tensors` gives a shape, or a dtype and a shape. All is zero but the scalars in `values`."""
    header, end = {"__metadata__": metadata} if metadata else {}, 0
    for name, entry in tensors.items():
        dtype, shape = entry if entry and isinstance(entry[0], str) else ("F16", entry)
        start, end = end, end + struct.calcsize(_FORMATS.get(dtype, "B")) * math.prod(shape)
        header[name] = {"dtype": dtype, "shape": list(shape), "data_offsets": [start, end]}
    if os.name == "nt" and end > 2**28:
        pytest.skip("needs sparse files: Windows would write out every zero")
    text = json.dumps(header).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + end)
        for name, value in (values or {}).items():
            dtype = header[name]["dtype"]
            file.seek(8 + len(text) + header[name]["data_offsets"][0])
            file.write(struct.pack("<f", value)[2:] if dtype == "BF16" else struct.pack(_FORMATS[dtype], value))
    return path


def write_case(name, folder):
    case = load_case(name)
    path = write_sparse(folder / case["file"], case["tensors"], case["values"], case["metadata"])
    for sidecar, content in case["sidecars"].items():
        (folder / sidecar).write_text(json.dumps(content))
    return path


#: A convention's prefix, and how it ends the keys of a pair.
SPELLINGS = {
    "kohya": ("lora_unet_", "lora_down.weight", "lora_up.weight"),
    "lycoris": ("lycoris_", "lora_down.weight", "lora_up.weight"),
    "peft": ("base_model.model.", "lora_A.weight", "lora_B.weight"),
    "comfy": ("diffusion_model.", "lora_A.weight", "lora_B.weight"),
    "diffusers": ("transformer.", "lora_A.weight", "lora_B.weight"),
    "other": ("", "lora_down.weight", "lora_up.weight"),
}


def lora_shapes(layers, convention, rank=2, prefix=None):
    """A LoRA on layers that are given as names with weight shapes."""
    usual, down, up = SPELLINGS[convention]
    shapes = {}
    for name, (out_size, *rest) in layers.items():
        stem = (usual if prefix is None else prefix) + (name.replace(".", "_") if usual.endswith("_") else name)
        shapes[f"{stem}.{down}"] = (rank, *rest)
        shapes[f"{stem}.{up}"] = (out_size, rank, *[1] * len(rest[1:]))
    return shapes
