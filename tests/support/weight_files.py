"""Weight files for the tests, the fuzzer and the benchmark: sound ones from the real libraries, and hostile ones."""

import argparse
import collections
import io
import json
import pickle
import struct
import tarfile
import warnings
import zipfile
from pathlib import Path

import gguf
import numpy as np
import safetensors.torch
import torch


def torch_bytes(saved, legacy=False, protocol=2):
    buffer = io.BytesIO()
    torch.save(saved, buffer, pickle_protocol=protocol, _use_new_zipfile_serialization=not legacy)
    return buffer.getvalue()


def scripted_bytes(module, freeze=False):
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript is deprecated, and its files are still about.
        scripted = torch.jit.script(module.eval())
        torch.jit.save(torch.jit.freeze(scripted) if freeze else scripted, buffer)
    return buffer.getvalue()


def zipped(entries, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression, compresslevel=1) as archive:
        for name, content in entries:
            archive.writestr(name, content)
    return buffer.getvalue()


def around_pickle(content, compression=zipfile.ZIP_STORED):
    """A torch zip with this as its pickle."""
    return zipped([("archive/data.pkl", content), ("archive/version", b"3\n")], compression)


def deflated(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return zipped([(name, archive.read(name)) for name in archive.namelist()], zipfile.ZIP_DEFLATED)


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def torch_tar_bytes(saved=b"\x80\x02}X\x01\0\0\0wX\x01\0\0\x007Qs."):
    """As torch 0.1 wrote it. Tensor 7, which the default pickle calls `w`, holds 0 to 5 in two rows."""
    one, values = pickle.dumps(1, 2), struct.pack("<q6f", 6, *range(6))
    storages = one + b"\x80\x02K\x05X\x03\0\0\0cpuctorch\nFloatStorage\n\x87." + values + pickle.dumps([], 2)
    tensors = one + b"\x80\x02K\x07K\x05ctorch\nFloatTensor\n\x87." + struct.pack("<6q", 2, 2, 3, 3, 1, 0)
    return tarred({"sys_info": pickle.dumps({}, 2), "pickle": saved, "tensors": tensors, "storages": storages})


def safetensors_bytes(header, data=b""):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def write_gguf(path, tensors, tokens=("<s>", "a"), prepare=lambda writer: None, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_token_list(list(tokens))
    prepare(writer)
    for name, array in tensors.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def samples(folder):
    """A small file of each format, with most of what a reader meets, by name."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    weights = {"a.weight": torch.ones(2, 3), "a.bias": torch.ones(2, dtype=torch.bfloat16)}
    training = {
        "model": weights,
        "module": model,
        "epoch": np.float64(3),
        "args": argparse.Namespace(out=Path("runs"), history=np.arange(3), seen=collections.defaultdict(list)),
        "odd": (torch.eye(2).to_sparse(), torch.ones(2).to(torch.float8_e5m2), torch.ones(1, device="meta"), {1}),
    }
    arrays = {"a": np.ones((2, 3), np.float32), "b": np.ones(4, np.float16)}
    return {
        "model.safetensors": safetensors.torch.save(weights, {"format": "pt"}),
        "weights.pt": torch_bytes(weights),
        "training.pt": torch_bytes(training),
        "deflated.pt": deflated(torch_bytes(weights)),
        "legacy.pth": torch_bytes(weights, legacy=True),
        "framed.pth": torch_bytes(training, legacy=True, protocol=5),
        "text.pkl": pickle.dumps(weights, 0),
        "tar.pth": torch_tar_bytes(),
        "scripted.pt": scripted_bytes(model[0]),
        "model.gguf": write_gguf(Path(folder, "sample.gguf"), arrays, map(str, range(20))).read_bytes(),
    }


def _gguf(tensor_count, pair_count, rest=b""):
    return b"GGUF" + struct.pack("<IQQ", 3, tensor_count, pair_count) + rest


def _claiming_size(content, size):
    """The first entry of the zip's directory says that it inflates to this."""
    at = content.index(b"PK\x01\x02") + 24
    return content[:at] + struct.pack("<I", size) + content[at + 4 :]


_DOUBLING = b"".join(b"h\0\x86q\0" for _ in range(40))
_KEY = struct.pack("<Q", 1) + b"k"
#: What makes a file past each limit.
PAST_LIMITS = {
    "header.safetensors": lambda: struct.pack("<Q", 100_000_001) + b"{}",
    "nested.safetensors": lambda: struct.pack("<Q", 200_006) + b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}",
    "size.pt": lambda: _claiming_size(around_pickle(b"\x80\x02N.", zipfile.ZIP_DEFLATED), 2**30 + 1),
    "opcodes.pt": lambda: around_pickle(b"\x80\x02" + b"}" * 60_000_000 + b".", zipfile.ZIP_DEFLATED),
    "strings.pth": lambda: b"\x80\x04" + b"\x8c\x01a0" * 11_000_000 + b"N.",
    "nested.pt": lambda: around_pickle(b"\x80\x02N" + b"\x85" * 100_000 + b"."),
    "names.pt": lambda: around_pickle(b"\x80\x02Nq\0" + _DOUBLING + b"."),
    "tensors.gguf": lambda: _gguf(1_000_001, 0),
    "items.gguf": lambda: _gguf(0, 1, _KEY + struct.pack("<IIQ", 9, 8, 50_000_001)),
    "nested.gguf": lambda: _gguf(0, 1, _KEY + struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 10_000),
}
