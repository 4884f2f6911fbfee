"""Whatever the libraries save is listed as they hold it, and no damage makes a reader raise."""

import random

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.tensor_bytes import chunks_of
from support.weight_files import deflated, samples, torch_bytes
from weightlint.records import has_error

DTYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.int8, torch.uint8, torch.bool]
SAMPLES = ["model.safetensors", "weights.pt", "deflated.pt", "legacy.pth", "tar.pth", "scripted.pt", "model.gguf"]


@st.composite
def tensors(draw):
    shape = draw(st.lists(st.integers(0, 4), max_size=3))
    tensor = torch.arange(torch.Size(shape).numel()).reshape(shape).to(draw(st.sampled_from(DTYPES)))
    tensor = tensor.permute(draw(st.permutations(range(len(shape)))))
    return tensor[draw(st.integers(0, 1)) :: draw(st.integers(1, 2))] if shape else tensor


keys = st.text(st.characters(codec="utf-8", exclude_characters=".0123456789"), max_size=6) | st.integers(-3, 70_000)
leaves = tensors() | st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(min_size=1)
trees = st.recursive(leaves, lambda inner: st.dictionaries(keys, inner) | st.lists(inner) | st.tuples(inner, inner))


def named(value, path=()):
    if isinstance(value, torch.Tensor):
        yield ".".join(path), value
    elif isinstance(value, dict | list | tuple):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from named(child, (*path, str(key)))


def assert_holds(checkpoint, saved):
    assert not has_error(checkpoint.findings)
    assert checkpoint.tensors.keys() == saved.keys()
    for name, tensor in saved.items():
        ours = checkpoint.tensors[name]
        assert (f"torch.{ours.dtype}", ours.shape) == (str(tensor.dtype), tensor.shape)
        packed = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.flatten())
        assert b"".join(map(bytes, chunks_of(ours))) == bytes(packed.untyped_storage())


@given(trees, st.sampled_from(["zip", "deflated", "legacy"]), st.integers(1, 5))
def test_what_torch_saves(read, saved, container, protocol):
    content = torch_bytes(saved, legacy=container == "legacy", protocol=protocol)
    assert_holds(read(deflated(content) if container == "deflated" else content), dict(named(saved)))


@given(st.dictionaries(st.text(max_size=8), tensors()), st.dictionaries(st.text(), st.text(), min_size=1, max_size=3))
def test_what_safetensors_saves(read, saved, metadata):
    saved = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in saved.items()}
    checkpoint = read(safetensors.torch.save(saved, metadata), "model.safetensors")
    assert_holds(checkpoint, saved)
    assert checkpoint.metadata == metadata


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return samples(tmp_path_factory.mktemp("samples"))


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_cut_at_any_byte_is_called_cut(read, sound, name):
    content = sound[name]
    # A tar and a GGUF end in padding, and a tar says what it is only at byte 265.
    padded = name in ("tar.pth", "model.gguf")
    end = len(content.rstrip(b"\0") if padded else content)
    for size in range(265 if name == "tar.pth" else 2, end, 1 if end < 1500 else 7):
        assert "truncated" in [finding.code for finding in read(content[:size], name).findings], size


@pytest.mark.parametrize("name", [*SAMPLES, "training.pt", "framed.pth", "text.pkl"])
def test_a_changed_byte_gives_a_tree_or_an_error(read, sound, name):
    content, chance = sound[name], random.Random(0)
    for at in chance.sample(range(len(content)), min(len(content), 300)):
        byte = chance.choice([0, 255, content[at] ^ 1, chance.randrange(256)])
        checkpoint = read(content[:at] + bytes([byte]) + content[at + 1 :], name)
        assert checkpoint.root is not None or has_error(checkpoint.findings), at
