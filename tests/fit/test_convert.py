import argparse
import errno
import os
import signal
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from support.command import weightlint
from weightlint import WeightlintError, convert
from weightlint.runtime import progress

DTYPES = "bool uint8 int8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64 complex64 "
DTYPES += "float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn_x2"


def noise(dtype, *shape):
    """Any bit patterns, NaNs among them."""
    bits = torch.randint(0, 2 if dtype == torch.bool else 256, (*shape[:-1], shape[-1] * dtype.itemsize))
    return bits.to(torch.uint8).view(dtype)


def bits(state):
    def content(value):
        return (
            value.resolve_conj().resolve_neg().flatten().clone(memory_format=torch.contiguous_format).view(torch.uint8)
        )

    return {name: (value.dtype, value.shape, content(value).tolist()) for name, value in state.items()}


@pytest.fixture
def source(tmp_path):
    torch.manual_seed(0)
    save_file({"a.w": torch.rand(3), "b.w": torch.rand(5)}, tmp_path / "in.safetensors", {"note": "模型", "k": ""})
    return tmp_path / "in.safetensors"


@pytest.mark.parametrize("name", ["in.pt", "in.safetensors"])
def test_every_dtype_comes_out_bit_for_bit(tmp_path, name):
    torch.manual_seed(0)
    state = {dtype: noise(getattr(torch, dtype), 3, 5) for dtype in DTYPES.split()}
    state |= {"scalar": torch.tensor(1.5), "empty": torch.ones(0, 4), '模型 "\n': torch.ones(1)}
    (torch.save if name.endswith(".pt") else save_file)(state, tmp_path / name)
    assert convert(tmp_path / name, tmp_path / "out.safetensors").tensor_count == len(state)
    assert bits(load_file(tmp_path / "out.safetensors")) == bits(state)


cuts = st.builds(slice, st.integers(0, 3), st.integers(3, 6), st.integers(1, 3))


@given(st.permutations(range(3)), st.tuples(cuts, cuts, cuts), st.booleans())
def test_views_and_shared_tensors_get_their_own_values(tmp_path_factory, order, part, zipped):
    folder, whole = tmp_path_factory.mktemp("views"), torch.arange(216.0).reshape(6, 6, 6)
    state = {"whole": whole, "tied": whole, "view": whole[part].permute(order), "wide": whole[0, 0].expand(4, 6)}
    torch.save(state, folder / "in.pt", _use_new_zipfile_serialization=zipped)
    convert(folder / "in.pt", folder / "out.safetensors")
    assert bits(load_file(folder / "out.safetensors")) == bits(state)


def test_a_lazily_conjugated_tensor_is_never_written_wrong(tmp_path):
    state = {"z": torch.tensor([1 + 2j]).conj()}
    torch.save(state, tmp_path / "in.pt")
    with pytest.raises(WeightlintError, match="cannot hold `z`"):
        convert(tmp_path / "in.pt", tmp_path / "out.safetensors")


def test_rules_apply_metadata_stays_and_an_idle_rule_is_reported(source):
    rules = ["--rule=rename:a=c", "--rule=copy:b.w=d.w", "--rule=strip:module."]
    outcome = weightlint("convert", source, out := source.with_name("out.safetensors"), *rules)
    assert outcome.status == 0 and "`strip:module.` matches no key" in outcome.out
    old = load_file(source)
    assert bits(load_file(out)) == bits({"c.w": old["a.w"], "b.w": old["b.w"], "d.w": old["b.w"]})
    assert safe_open(out, "pt").metadata() == {"note": "模型", "k": ""}


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return os.mkdir, (str(self.marker),)


def test_tensors_are_taken_from_a_pickle_without_running_it(tmp_path):
    state = {"model": {"w": torch.ones(2)}, "args": argparse.Namespace(rate=0.1), "x": Payload(tmp_path / "ran")}
    torch.save(state, tmp_path / "in.ckpt")
    done = convert(tmp_path / "in.ckpt", tmp_path / "out.safetensors")
    assert bits(load_file(done.path)) == bits({"model.w": torch.ones(2)})
    assert not (tmp_path / "ran").exists()
    assert "`args.rate`" in done.findings[-1].message


@pytest.mark.parametrize(
    ("state", "rules", "words"),
    [
        ({"a": torch.ones(1), "b": torch.ones(1)}, ["rename:a=b"], "both be named `b`"),
        ({"a.b": torch.ones(1), "a": {"b": torch.ones(1)}}, [], "both be named `a.b`"),
        ({"a": torch.ones(1), "s": torch.eye(2).to_sparse()}, [], "cannot hold `s`"),
        ({"a": torch.ones(1), "m": torch.ones(1, device="meta")}, [], "cannot hold `m`"),
        ({"a": torch.ones(1), "z": torch.ones(1, dtype=torch.complex128)}, [], "cannot hold `z`"),
        ({"__metadata__": torch.ones(1)}, [], "cannot hold `__metadata__`"),
        ({"wide": torch.ones(1).expand(2**55)}, [], "its disk has"),
        ({"a": torch.ones(1)}, ["drop:*"], "No tensors are left"),
        ({"net": {"a": torch.ones(1)}}, ["select:model"], "no `model` to select"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(tmp_path, state, rules, words):
    torch.save(state, tmp_path / "in.pt")
    outcome = weightlint("convert", "in.pt", "out.safetensors", *(f"--rule={rule}" for rule in rules), cwd=tmp_path)
    assert outcome.status == 1 and words in outcome.err
    assert os.listdir(tmp_path) == ["in.pt"]


def test_what_cannot_be_held_may_be_dropped_by_name(tmp_path):
    torch.save({"a": torch.ones(1), "s": torch.eye(2).to_sparse()}, tmp_path / "in.pt")
    assert list(load_file(convert(tmp_path / "in.pt", tmp_path / "out.safetensors", ["drop:s"]).path)) == ["a"]


def test_no_file_is_replaced_even_one_that_appears_meanwhile(source):
    with pytest.raises(WeightlintError, match="exists"):
        convert(source, source)
    out = source.with_name("out.safetensors")
    with progress.listening(lambda *_: out.write_text("mine")), pytest.raises(WeightlintError, match="exists"):
        convert(source, out)
    assert out.read_text() == "mine" and len(os.listdir(source.parent)) == 2


def fill_the_disk(source):
    raise OSError(errno.ENOSPC, "No space left on device")


def interrupt(source):
    raise KeyboardInterrupt


def rewrite(source):
    source.write_bytes(source.read_bytes() + b" ")


@pytest.mark.parametrize(
    ("mishap", "words"), [(fill_the_disk, "not written: No space left"), (interrupt, None), (rewrite, "changed while")]
)
def test_a_mishap_midway_leaves_no_file(source, mishap, words):
    failure = pytest.raises((WeightlintError, KeyboardInterrupt), match=words)
    with progress.listening(lambda *_: mishap(source)), failure:
        convert(source, source.with_name("out.safetensors"))
    assert os.listdir(source.parent) == [source.name]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without telling it")
def test_being_terminated_leaves_no_file(source):
    script = f"""
import os, sys
from weightlint.cli import main
from weightlint.runtime import progress
with progress.listening(lambda *_: os.kill(os.getpid(), {int(signal.SIGTERM)})):
    sys.exit(main(sys.argv[1:]))
"""
    done = subprocess.run([sys.executable, "-c", script, "convert", source, source.with_name("out.safetensors")])
    assert done.returncode == 130 and os.listdir(source.parent) == [source.name]
