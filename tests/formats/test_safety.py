"""Pickles that would run code, and ordinary ones that would not. The first kind is never loaded."""

import argparse
import collections
import datetime
import decimal
import enum
import fractions
import functools
import io
import logging
import pickle
import pkgutil
import random
import re
import struct
import types
import typing
import uuid
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf

from support.weight_files import around_pickle, torch_bytes, torch_tar_bytes, zipped
from weightlint.formats.pickles import weights_only


def text(value):
    return b"X" + struct.pack("<I", len(value)) + value.encode()


def name(module, attribute):
    return text(module) + text(attribute) + b"\x93"


def call(function, *arguments):
    return function + b"(" + b"".join(arguments) + b"tR"


GETATTR, PARTIAL, ARGUMENT = name("builtins", "getattr"), name("functools", "partial"), text("true")
NAMESPACE = name("argparse", "Namespace") + b")\x81"
INNER = b"cos\nsystem\n(Vtrue\ntR."
#: The opcodes, and what the message must name.
PAYLOADS = {
    "GLOBAL": (call(b"cposix\nsystem\n", ARGUMENT), "os.system"),
    "INST": (b"(Vtrue\nisubprocess\nPopen\n", "subprocess.Popen"),
    "OBJ": (b"(cos\npopen\nVtrue\no", "os.popen"),
    "an old name": (call(b"c__builtin__\neval\n", ARGUMENT), "builtins.eval"),
    "names from the memo": (text("os") + b"q\x010" + text("system") + b"q\x020h\x01h\x02\x93(tR", "os.system"),
    "thrown away": (call(name("os", "remove"), ARGUMENT) + b"0}", "os.remove"),
    "unlisted standard function": (call(name("builtins", "print"), ARGUMENT), "builtins.print"),
    "unlisted standard class": (call(name("logging", "FileHandler"), ARGUMENT), "logging.FileHandler"),
    "a class that acts when collected": (name("tempfile", "_TemporaryFileCloser") + b")\x81", "_TemporaryFileCloser"),
    "another package's function": (call(name("sympy", "sympify"), ARGUMENT), "sympy.sympify"),
    "a project's function, given code": (call(name("tools", "mode"), text("import os")), "tools.mode"),
    "a project's action, given a word": (call(name("tools", "run_job"), ARGUMENT), "tools.run_job"),
    "an enum's look, and then code": (
        call(name("tools", "mode"), ARGUMENT) + call(name("tools", "mode"), text("a; b")),
        "tools.mode",
    ),
    "a method": (call(name("pathlib", "Path.unlink"), ARGUMENT), "Path.unlink"),
    "through a module's import": (name("torch.serialization", "os.system"), "os.system"),
    "through globals": (name("torch", "save.__globals__"), "__globals__"),
    "getattr on a module": (call(call(GETATTR, name("torch", "os"), text("system")), ARGUMENT), "os.system"),
    "getattr on an object": (call(call(GETATTR, call(name("pathlib", "Path")), text("unlink"))), "unlink"),
    "getattr for a class": (call(GETATTR, b")", text("__class__")), "__class__"),
    "__import__": (call(name("builtins", "__import__"), text("os")), "__import__"),
    "attrgetter": (call(name("operator", "attrgetter"), text("system")), "attrgetter"),
    "a partial, called": (call(call(PARTIAL, name("sympy", "sympify"), ARGUMENT)), "sympy.sympify"),
    "a partial, kept": (call(PARTIAL, name("os", "system"), ARGUMENT), "os.system"),
    "map": (name("builtins", "map") + b"(" + name("sympy", "sympify") + b"]t\x81", "builtins.map"),
    "a computed name": (
        text("os") + call(name("_codecs", "encode"), text("flfgrz"), text("rot13")) + b"\x93",
        "computes",
    ),
    "a replaced hook": (NAMESPACE + b"}" + text("__setstate__") + name("sympy", "sympify") + b"sbNb", "sympy.sympify"),
    "a patched class": (name("torch.nn", "Linear") + b"N}" + text("forward") + b"Ns\x86b", "torch.nn.Linear"),
    "a new class": (call(name("builtins", "type"), text("T"), b")", b"}"), "builtins.type"),
    "bytecode": (call(name("cloudpickle.cloudpickle", "_make_function"), b"N"), "_make_function"),
    "dill's way to a type": (call(call(name("dill._dill", "_load_type"), text("CodeType"))), "CodeType"),
    "a memmap": (name("numpy", "memmap") + ARGUMENT + b"\x85\x81", "numpy.memmap"),
    "torch's own rebuilder": (
        call(name("torch._tensor", "_rebuild_from_type_v2"), name("sympy", "sympify"), b"N", b")", b"N"),
        "sympy.sympify",
    ),
    "a second pickle": (call(name("pickle", "loads"), b"C\x01."), "pickle.loads"),
    "a second pickle as a storage": (
        call(name("torch.storage", "_load_from_bytes"), b"C" + bytes([len(INNER)]) + INNER),
        "os.system",
    ),
    "broken after the call": (call(name("os", "system"), ARGUMENT) + b"\xff", "os.system"),
}
LEGACY_START = b"".join(pickle.dumps(value, 2) for value in (0x1950A86A20F9469CFC6C, 1001, {}, {}))
# To pickle, this header's length begins a string of 5 bytes, and its first key a line that ends in the data.
HEADER = b'{"V":{"dtype":"U8","shape":[%d],"data_offsets":[0,%d]}}' % ((len(INNER) + 1,) * 2)
HIDING_PLACES = {
    "a pickle of protocol 0": INNER,
    "a legacy file's last pickle": LEGACY_START + INNER,
    "TorchScript's constants": zipped([("a/data.pkl", b"}."), ("a/constants.pkl", INNER)]),
    "a second data.pkl": zipped([("a/data.pkl", b"}."), ("a/DATA.PKL", INNER)]),
    "a cut zip": around_pickle(INNER)[:100],
    "what begins as GGUF": b"GGUF\3\0\0\0\0" + INNER,
    "a tar": torch_tar_bytes(INNER),
    "a sound safetensors file": struct.pack("<Q", 0x0558) + HEADER.ljust(0x0558) + b"\n" + INNER,
}


def unsafe(checkpoint):
    return [finding.message for finding in checkpoint.findings if finding.code == "unsafe-pickle"]


@pytest.mark.parametrize("payload", PAYLOADS)
def test_the_call_is_named(read, payload):
    opcodes, culprit = PAYLOADS[payload]
    (message,) = unsafe(read(around_pickle(b"\x80\x04" + opcodes + b".")))
    assert culprit in message


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_every_pickle_that_torch_would_load_is_looked_at(read, place):
    (message,) = unsafe(read(HIDING_PLACES[place], "model.bin"))
    assert "os.system" in message


class Stage(enum.Enum):
    FIT = 1


class phase(enum.Enum):
    FIRST = 1
    WARM = "warm-up"
    SIZE = (224, 224)


class Trainer:
    class Settings:
        pass

    class mode(enum.IntEnum):
        TRAIN = 1

    def step(self):
        pass


@dataclass
class Schema:
    widths: list[int] = field(default_factory=lambda: [1])
    name: str | None = None


point = collections.namedtuple("point", "x y")
ORDINARY = {
    "arguments": [argparse.Namespace(lr=0.1), types.SimpleNamespace(a=1), Path("runs"), Stage.FIT, point(1, 2)],
    "enums": [*phase, Trainer.mode.TRAIN],
    "configs": [OmegaConf.create({"a": [1]}), OmegaConf.structured(Schema), Schema(), Trainer.Settings()],
    "annotations": [type(None), int | None, list[int], typing.Any, typing.Optional[int]],  # noqa: UP045
    "numpy": [np.float64(1), np.ones(2), np.ma.masked_all(2), np.random.default_rng(), np.random.RandomState(), np.add],
    "containers": [collections.deque([1]), collections.defaultdict(list), frozenset([1]), range(2), iter([1]), b""],
    "values": [datetime.datetime.now(datetime.UTC), decimal.Decimal(1), fractions.Fraction(1, 2), uuid.uuid4()],
    "tools": [random.Random(), re.compile("a"), logging.getLogger("a"), io.BytesIO(), ValueError("a")],
    "functions": [torch.relu, torch.nn.functional.gelu, functools.partial(torch.nn.LayerNorm, eps=1), Trainer().step],
    "torch": [torch.__version__, torch.Generator(), torch.optim.SGD([torch.ones(1)]), torch.ones(1).max(0)],
    "modules": [torch.nn.TransformerEncoderLayer(2, 1, 2), torch.nn.LSTM(1, 1), torch.nn.DataParallel(torch.nn.ReLU())],
}


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_objects_are_not_unsafe(read, kind, protocol):
    checkpoint = read(torch_bytes({"w": torch.ones(1), "extra": ORDINARY[kind]}, protocol=protocol))
    assert [finding.message for finding in checkpoint.findings if finding.severity != "info"] == []
    assert "w" in checkpoint.tensors


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_tensors_that_pickle_saved_are_listed_and_not_unsafe(read, protocol):
    checkpoint = read(pickle.dumps({"w": torch.rand(300, 200)}, protocol))
    assert [finding.code for finding in checkpoint.findings] == ["wrong-extension"]
    assert checkpoint.tensors["w"].shape == (300, 200)


def following(advice, names):
    """What a reader of the message passes to `add_safe_globals`."""
    objects = list(map(pkgutil.resolve_name, names))
    return list(zip(objects, names, strict=True)) if "as a pair" in advice else objects


def loads(content, allowed=()):
    with warnings.catch_warnings(), torch.serialization.safe_globals(list(allowed)):
        warnings.simplefilter("ignore")
        try:
            torch.load(io.BytesIO(content), weights_only=True)
        except pickle.UnpicklingError:
            return False
    return True


@pytest.mark.parametrize(
    "value",
    [
        *(1j, {1}, b"a", b"", 2**3000, torch.float16, collections.Counter("a"), torch.nn.Linear(1, 1), range(2)),
        *(np.float64(1), np.ones(2, np.uint8), np.array(["a"]), argparse.Namespace(), Path("a"), torch.__version__),
        *(collections.defaultdict(int, a=1), collections.deque([1]), OmegaConf.create({"a": 1})),
        *(np.longdouble(1), np.clongdouble(1), ValueError("a"), Ellipsis),
        *(value for values in ORDINARY.values() for value in values),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_weights_only_verdict_and_its_remedy_are_torchs(read, value):
    checkpoint = read(content := torch_bytes([value]))
    assert (checkpoint.findings == ()) == loads(content)
    advice = "".join(finding.message for finding in checkpoint.findings)
    assert checkpoint.loads_once_allowed == loads(content, following(advice, checkpoint.refused_globals))
    assert checkpoint.loads_once_allowed == ("cannot help" not in advice)


@pytest.mark.filterwarnings("ignore:numpy.core is deprecated")
def test_the_remedy_for_a_file_from_numpy_1_works(read):
    content = around_pickle(pickle.dumps([np.ones(2), np.float32(1)], 2).replace(b"numpy._core", b"numpy.core"))
    checkpoint = read(content)
    assert not loads(content, following("", checkpoint.refused_globals))
    assert loads(content, following(checkpoint.findings[0].message, checkpoint.refused_globals))


def test_all_that_torch_allows_is_allowed():
    assert weights_only.ALLOWED.issuperset(torch._weights_only_unpickler._get_allowed_globals())
