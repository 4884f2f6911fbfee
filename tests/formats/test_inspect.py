"""The summary, and the command."""

import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file
from transformers import LlamaConfig, LlamaForCausalLM

import weightlint
from support.command import weightlint as command
from weightlint.api.inspection import summarize


@pytest.fixture(scope="module")
def llama():
    sizes = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 32, "max_position_embeddings": 64}
    heads = {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    return LlamaForCausalLM(LlamaConfig(**sizes, **heads, tie_word_embeddings=True))


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_a_model_folder_has_its_architecture_and_parts(llama, tmp_path):
    llama.save_pretrained(tmp_path)
    report = summarize(tmp_path)
    assert str(report.architecture) == (
        "LlamaForCausalLM · 2 layers · width 16 · 4 heads · 2 KV heads · vocabulary 32 · context 64"
    )
    assert [(part.name, part.parameter_count) for part in report.parts] == [
        (name, count(llama.get_submodule(name))) for name in ("model.layers", "model.embed_tokens", "model.norm")
    ]
    assert (report.kind, report.tensors, report.has_tokenizer) == ("Model", None, False)


def test_tied_tensors_count_once(llama, tmp_path):
    torch.save(llama.state_dict(), tmp_path / "tied.pt")
    report = weightlint.inspect(tmp_path / "tied.pt", filter="lm_head.*")
    assert (report.parameter_count, report.dtypes[0].size) == (count(llama), 4 * count(llama))
    assert [(tensor.name, tensor.tied_to) for tensor in report.tensors] == [
        ("lm_head.weight", "model.embed_tokens.weight")
    ]


def test_a_training_checkpoint_in_the_terminal(tmp_path):
    model = torch.nn.Linear(100, 100)
    adam = torch.optim.Adam(model.parameters())
    model(torch.ones(100)).sum().backward()
    adam.step()
    saved = {"epoch": 3, "global_step": 1200, "net": model.half().state_dict(), "adam": adam.state_dict()}
    torch.save(saved, path := tmp_path / "last.pt")
    size, moments = path.stat().st_size, 2 * 4 * count(model) + 2 * 4
    assert command("inspect", "last.pt", "--limit", "4", cwd=tmp_path).out == (
        f"""\
last.pt  Training checkpoint, torch-zip
8 tensors · 30,302 parameters · fp32 and fp16 · {size / 1000:.1f} kB

Training  epoch 3 · step 1,200 · optimizer state {moments / 1000:.1f} kB, {moments / size:.0%} of the file

Dtype    Tensors  Parameters          Size
float32        6      20,202  67%  80.8 kB
float16        2      10,100  33%  20.2 kB

Part  Tensors  Parameters          Size
adam        6      20,202  67%  80.8 kB
net         2      10,100  33%  20.2 kB

Key          Holds
epoch        3
global_step  1200
net          OrderedDict of 2 tensors
adam         dict of 6 tensors

Tensor                Dtype    Shape
net.weight            float16  [100, 100]
net.bias              float16  [100]
adam.state.0.step     float32  []
adam.state.0.exp_avg  float32  [100, 100]
… and 4 more (--limit 0 shows all)
"""
    )


def test_text_from_the_file_neither_steers_the_terminal_nor_gives_away_secrets(tmp_path):
    metadata = {"ss_tag_frequency": "my captions", "out": "/home/me/runs", "note": "\x1b[2J"}
    save_file({"a\x1b[31m\nb": torch.ones(1)}, path := tmp_path / "model.safetensors", metadata)
    text = command("inspect", "--path", path).out
    assert not any(hidden in text for hidden in ("\x1b", "my captions", "/home/me"))
    assert r"a\x1b[31m\nb" in text
    assert command("inspect", path, "--json").json["metadata"] == metadata


def test_bad_input_gets_one_sentence(tmp_path):
    assert command("inspect", "absent.pt", cwd=tmp_path)[::2] == (2, "weightlint: `absent.pt` does not exist.\n")
    assert command("inspect").status == 2
    save_file({}, tmp_path / "none.safetensors")
    assert "It holds no tensors" in command("inspect", tmp_path / "none.safetensors").out


def test_listing_imports_only_the_standard_library(tmp_path):
    torch.save({"w": torch.ones(1)}, tmp_path / "a.pt")
    script = """
import sys; before = set(sys.modules)
from weightlint.cli import main; main(["inspect", sys.argv[1]])
assert {name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names == {"weightlint"}
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.pt"], check=True)
