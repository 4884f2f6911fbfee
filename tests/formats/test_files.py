"""Single files: the forms that the case generator lacks, what is said of broken ones, and the limits."""

import gzip
import io
import struct
import zipfile

import gguf
import numpy as np
import pytest
import safetensors.torch
import torch

from support import weight_files
from support.tensor_bytes import chunks_of
from support.weight_files import PAST_LIMITS, around_pickle, safetensors_bytes, torch_bytes, write_gguf
from weightlint import formats
from weightlint.formats import dtypes
from weightlint.formats import gguf as our_gguf
from weightlint.formats.pickles.census import check_opcode_count
from weightlint.formats.source import Fault

WEIGHTS = {"a": torch.arange(1000.0), "b": torch.ones(1000)}


def said(checkpoint):
    return [f"{finding.code}: {finding.message}" for finding in checkpoint.findings]


def shapes(checkpoint):
    return {name: tensor.shape for name, tensor in checkpoint.tensors.items()}


def values(tensor):
    return np.frombuffer(b"".join(map(bytes, chunks_of(tensor))), np.float32).tolist()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\nsize 4900000000\r\n", "not the 4.9 GB file"),
        (b"\xef\xbb\xbf<html><title>403 Forbidden</title>", "is a web page (`403 Forbidden`)"),
        (b'{"data":{"error":"sign in"}}', "is text, not weights"),
        (b'{"messages": [{"role": "user", "content": "a"}]}', "tokenize MODEL --dataset"),
        (b"Entry not found", "it begins `Entry not found`"),
        (b"Invalid username or password.\n", "it begins `Invalid username or password.`"),
        (b"K\x01K\x02R\x00\xff\x00\x01\x00", "it begins with 4b 01"),  # Token ids that happen to be opcodes.
        (gzip.compress(b"a", mtime=0), "is a gzip archive"),
        (weight_files.zipped([("model.safetensors", b"")]), "is a zip of `model.safetensors`"),
        (weight_files.tarred({"weights.ckpt": b""}), "is a tar archive of `weights.ckpt`"),
        (safetensors_bytes({"__metadata__": {"step": 3}}), "metadata that is not text (`step`)"),
        (safetensors_bytes({}, b"abc"), "3 bytes after its last tensor"),
        (safetensors_bytes({"a": {"dtype": "F32", "shape": [True]}}), "entry for `a`"),
        (safetensors_bytes({"a": {"dtype": "F3", "shape": [], "data_offsets": [0, 0]}}), "the dtype `F3`"),
        (around_pickle(b"\x80\x02h\x07N."), "stops making sense at byte 4"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(read, content, expected):
    (message,) = said(read(content, "model.safetensors" if content[8:10] in (b'{"', b"{}") else "model.pt"))
    assert expected in message


@pytest.mark.parametrize("legacy", [False, True])
def test_a_cut_torch_file_keeps_its_tree_and_the_values_that_arrived(read, legacy):
    checkpoint = read(torch_bytes({**WEIGHTS, "tied": WEIGHTS["b"]}, legacy)[:-3000])
    assert shapes(checkpoint) == {"a": (1000,), "b": (1000,), "tied": (1000,)}
    assert checkpoint.tensors["tied"] == checkpoint.tensors["b"] != checkpoint.tensors["a"]
    if legacy:
        assert "it lacks 3.0 kB" in said(checkpoint)[0]
    else:
        assert values(checkpoint.tensors["a"]) == WEIGHTS["a"].tolist()


def test_a_header_that_is_no_json(read):
    assert "its header is not valid JSON" in said(read(struct.pack("<Q", 4) + b"junk", "model.safetensors"))[0]


def test_a_cut_header_keeps_the_entries_that_arrived(read):
    content = safetensors.torch.save(WEIGHTS)
    assert shapes(read(content[: content.index(b'"b"') + 9], "model.safetensors")) == {"a": (1000,)}


def test_a_missing_path_and_a_folder_in_a_files_place_are_findings(tmp_path):
    assert said(formats.read(tmp_path / "absent.pt"))[0].startswith("missing-file")
    (tmp_path / "model.safetensors").mkdir()
    assert said(formats.read(tmp_path))[0].startswith("unreadable")


def test_a_rewritten_file_is_read_again(tmp_path):
    torch.save({"a": torch.ones(1)}, path := tmp_path / "last.pt")
    assert formats.read(path) is formats.read(path)
    torch.save(WEIGHTS, path)
    assert shapes(formats.read(path)) == {"a": (1000,), "b": (1000,)}


def test_the_tar_format_of_the_first_releases(read):
    checkpoint = read(weight_files.torch_tar_bytes())
    real = torch.load(checkpoint.path, weights_only=False)["w"]
    assert shapes(checkpoint) == {"w": real.shape}
    assert values(checkpoint.tensors["w"]) == real.flatten().tolist()


def test_a_parameter_that_got_its_data_as_state(read):
    class Old:
        def __reduce__(self):
            return torch.nn.Parameter, (), (torch.ones(2, 3), None, None, True, False)

    assert shapes(read(torch_bytes({"w": Old()}, legacy=True))) == {"w": (2, 3)}


def test_a_compiled_module_has_the_names_of_its_state_dict(read):
    compiled = torch.compile(torch.nn.Linear(3, 2))
    assert shapes(read(torch_bytes(compiled))) == {name: t.shape for name, t in compiled.state_dict().items()}


def test_the_bytes_of_a_conjugate_are_not_taken_for_its_values(read):
    number = torch.tensor([1 + 2j])
    tensors = read(torch_bytes([number, number.conj(), number.clone().conj().imag])).tensors
    assert [tensor.layout for tensor in tensors.values()] == ["dense", "opaque", "opaque"]


def test_a_frozen_module_shows_its_constants(read):
    checkpoint = read(weight_files.scripted_bytes(torch.nn.Linear(3, 2), freeze=True))
    assert sorted(tensor.elements for tensor in checkpoint.tensors.values()) == [2, 6]


def test_two_paths_that_spell_one_name_are_both_listed(read):
    saved = {"a.b": torch.ones(1), "a": {"b": torch.ones(2)}, (1, "x"): torch.ones(3)}
    assert shapes(read(torch_bytes(saved))) == {"a.b": (1,), "a.b#2": (2,), "(1, 'x')": (3,)}


def test_large_inline_data_is_stepped_over(read):
    saved = {"before": np.zeros(100_000), "history": [0.5] * 20_000, "w": torch.ones(2)}
    checkpoint = read(weight_files.deflated(torch_bytes(saved)))
    assert shapes(checkpoint) == {"w": (2,)}
    assert checkpoint.root.children["before"].text == "numpy float64 [100000]"
    assert checkpoint.root.children["history"].text.startswith("20,000 values")


def test_a_tensor_that_reaches_past_its_storage_is_corrupt(read):
    content = torch_bytes({"w": torch.ones(77)}, legacy=True).replace(b"K\x00KM\x85", b"K\x01KM\x85")
    assert said(read(content))[0].startswith("corrupt")


@pytest.mark.parametrize("order", list(gguf.GGUFEndian))
def test_gguf_in_both_byte_orders(tmp_path, order):
    def prepare(writer):
        writer.add_custom_alignment(64)
        writer.add_layer_norm_rms_eps(1e-5)
        writer.add_token_scores([0.5] * 3000)

    array, tokens = np.arange(6, dtype=np.float32).reshape(2, 3), ["é" * (n % 90) + "a" for n in range(3000)]
    checkpoint = formats.read(write_gguf(tmp_path / "a.gguf", {"w": array}, tokens, prepare, endianess=order))
    assert (said(checkpoint), shapes(checkpoint)) == ([], {"w": (2, 3)})
    assert values(checkpoint.tensors["w"]) == [0, 1, 2, 3, 4, 5]
    assert checkpoint.metadata["llama.attention.layer_norm_rms_epsilon"] == "1e-05"
    assert checkpoint.metadata["tokenizer.ggml.tokens"] == "[3,000 strings]"


def test_the_tables_of_types_are_the_libraries():
    blocks = {kind.value: (kind.name, *sizes) for kind, sizes in gguf.GGML_QUANT_SIZES.items() if sizes[0] > 1}
    assert our_gguf.BLOCK_TYPES.items() <= blocks.items()
    sizes = {str(d).removeprefix("torch."): d.itemsize for d in vars(torch).values() if isinstance(d, torch.dtype)}
    assert sizes == dtypes.ITEM_SIZES


@pytest.mark.parametrize("name", PAST_LIMITS)
def test_a_file_past_a_limit_is_refused(read, name):
    assert [finding.code for finding in read(PAST_LIMITS[name](), name).findings] == ["limit-exceeded"]


def test_nesting_up_to_the_limit_is_read(read):
    assert read(around_pickle(b"\x80\x02N" + b"\x85" * 500 + b".")).findings == ()


def test_keys_that_would_take_for_ever_to_hash(read):
    doubling = b"Nq\0" + b"h\0\x86q\0" * 80
    assert len(read(around_pickle(b"\x80\x02}" + doubling + b"Ns.")).root.children) == 1


def test_opcodes_are_counted_up_to_stop_and_not_inside_strings():
    def count(content):
        check_opcode_count(io.BytesIO(content), len(content))

    many = b"N" * 21_000_000
    count(b"N." + many)
    count(b"B" + struct.pack("<I", len(many)) + many + b".")
    with pytest.raises(Fault):
        count(b"B" + struct.pack("<I", 5_000_000) + b"." * 5_000_000 + many)


def test_a_zip_with_wide_numbers_and_a_comment(read, monkeypatch):
    with zipfile.ZipFile(io.BytesIO(torch_bytes(WEIGHTS))) as saved:
        entries = {name: saved.read(name) for name in saved.namelist()}
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.comment = b"packed again"
        for name, content in entries.items():
            archive.writestr(name, content)
    checkpoint = read(buffer.getvalue())
    assert (said(checkpoint), values(checkpoint.tensors["b"])) == ([], WEIGHTS["b"].tolist())


def test_of_two_zips_in_one_file_the_one_that_torch_loads_is_read(read):
    checkpoint = read(torch_bytes({"a": torch.ones(1)}) + torch_bytes({"b": torch.ones(1)}))
    assert list(checkpoint.tensors) == list(torch.load(checkpoint.path)) == ["a"]
