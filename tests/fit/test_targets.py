"""Folders and code as targets, against what torch and transformers do."""

import json
import shlex
import subprocess
import sys

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from support.command import weightlint, weightlint_process
from support.inputs import published
from weightlint import convert, fit, formats
from weightlint.matching.comparison import compare, keys_of
from weightlint.matching.key_rules import apply, parse
from weightlint.matching.pretrained import as_loaded
from weightlint.matching.targets.loading import load_target

SIZES = {"vocab_size": 32, "hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
NET = """
from torch import nn
from .sizes import WIDTH

print("a line that must not reach standard output")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(WIDTH, 2)
        self.norm = nn.BatchNorm1d(2, affine=False)


def broken():
    return 1 / 0


if __name__ == "__main__":
    raise SystemExit("training")
"""


def tiny(name, **changes):
    kind = getattr(transformers, name)
    return kind(kind.config_class(**SIZES | changes))


def rewrite(folder, change):
    state = {name: value.clone() for name, value in load_file(folder / "model.safetensors").items()}
    save_file(change(state), folder / "model.safetensors", {"format": "pt"})


def rewritten(*pairs):
    def change(state):
        for old, new in pairs:
            state = {name.replace(old, new): value for name, value in state.items()}
        return state

    return change


MOE = {"num_key_value_heads": 2, "num_local_experts": 3}
LEGACY = rewritten(("LayerNorm.weight", "LayerNorm.gamma"), ("LayerNorm.bias", "LayerNorm.beta"))
#: The class that saves, its config, what happens to the file, and the class that loads.
LOADS = {
    "fused experts": ("MixtralForCausalLM", MOE, dict, "MixtralForCausalLM"),
    "fused experts, no head": ("MixtralForCausalLM", MOE, dict, "MixtralModel"),
    "legacy names, new head": ("BertForMaskedLM", {}, LEGACY, "BertForSequenceClassification"),
    "trunk into a head": ("LlamaModel", {}, dict, "LlamaForCausalLM"),
    "renamed by the library": ("ViTModel", {"image_size": 8, "patch_size": 4}, dict, "ViTForImageClassification"),
    "compiled": ("LlamaForCausalLM", {}, rewritten(("model.", "_orig_mod.model.")), "LlamaForCausalLM"),
    "old buffer": ("BertModel", {}, lambda state: state | {"embeddings.position_ids": torch.ones(1, 9)}, "BertModel"),
}


@pytest.mark.parametrize("case", LOADS)
def test_keys_are_read_as_from_pretrained_reads_them(case, tmp_path):
    saver, changes, change, loader = LOADS[case]
    tiny(saver, **changes).save_pretrained(tmp_path)
    rewrite(tmp_path, change)
    _, truth = getattr(transformers, loader).from_pretrained(tmp_path, output_loading_info=True)
    found = compare(*as_loaded(keys_of(formats.read(tmp_path).tensors), load_target(tmp_path, loader)))
    assert set(found.unfilled) == set(truth["missing_keys"])
    assert len(found.unexpected) == len(truth["unexpected_keys"])
    assert not found.shape_mismatches


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "facebook/dinov2-small"])
def test_a_published_file_repaired_gives_the_model_that_from_pretrained_gives(name):
    folder = published(name, weights=True)
    kind = getattr(transformers, json.loads((folder / "config.json").read_text())["architectures"][0])
    truth, state = kind.from_pretrained(folder), load_file(folder / "model.safetensors")
    wanted = {key: value.clone() for key, value in truth.state_dict().items()}
    missing, unexpected = truth.load_state_dict(state, strict=False)
    report = fit(folder / "model.safetensors", folder)
    assert (report.missing, report.unexpected) == (sorted(missing), sorted(unexpected))
    assert report.fits_with_rules
    assert all(
        torch.equal(wanted[key], value) for key, value in apply(parse(report.suggested_rules), state).entries.items()
    )


@pytest.fixture
def llama(tmp_path):
    model = tiny("LlamaForCausalLM", tie_word_embeddings=True)
    model.save_pretrained(tmp_path / "my 模型")
    torch.save(model.state_dict(), tmp_path / "whole.pt")
    return tmp_path / "whole.pt", tmp_path / "my 模型"


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def test_a_model_is_built_once_and_anew_when_its_config_changes(llama):
    source, folder = llama
    assert fit(source, folder).fits
    script = "import sys, subprocess, weightlint; subprocess.Popen = None; "
    script += "print(weightlint.fit(*sys.argv[1:]).fits, {'torch', 'transformers', 'numpy'} & sys.modules.keys())"
    done = subprocess.run(
        [sys.executable, "-c", script, source, folder / "config.json"], capture_output=True, text=True
    )
    assert done.stdout == "True set()\n", done.stderr
    edit_config(folder, num_hidden_layers=3)
    assert len(fit(source, folder).missing) == 9


@pytest.mark.parametrize("change", [{"pad_token_id": 99}, {"num_attention_heads": 7}])
def test_nothing_fits_a_config_that_the_libraries_reject(llama, change):
    source, folder = llama
    edit_config(folder, **change)
    with pytest.raises(Exception, match=r"Padding_idx|hidden size"):
        transformers.LlamaForCausalLM.from_pretrained(folder)
    report = fit(source, folder)
    assert not report.fits
    assert [(finding.code, finding.severity) for finding in report.findings] == [("no-model", "error")]


def test_a_tied_model_converted_with_the_strict_rules_loads_strictly(llama, tmp_path):
    _, folder = llama
    report = fit(folder, folder)
    assert report.fits and f"--rule {report.strict_rules[0]}" in weightlint("fit", folder, folder).out
    convert(folder, tmp_path / "strict.safetensors", report.strict_rules)
    tiny("LlamaForCausalLM", tie_word_embeddings=True).load_state_dict(load_file(tmp_path / "strict.safetensors"))
    assert fit(tmp_path / "strict.safetensors", folder).strict_rules == []


def test_a_config_with_a_byte_order_mark_and_crlf_is_the_same_config(llama):
    source, folder = llama
    (folder / "config.json").write_bytes(
        b"\xef\xbb\xbf" + (folder / "config.json").read_bytes().replace(b"\n", b"\r\n")
    )
    assert (fit(source, folder).fits, fit(source, folder).findings) == (True, [])


def test_without_torch_the_headers_stand_in_and_know_the_tied_head(llama):
    script = "import sys; sys.modules['torch'] = None; from weightlint.cli import main; main(sys.argv[1:])"
    done = subprocess.run([sys.executable, "-c", script, "fit", *llama, "--json"], capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert report["fits"] and [(one["code"], one["severity"]) for one in report["findings"]] == [("no-model", "info")]


def test_a_folders_own_code_never_runs(llama):
    source, folder = llama
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!a}, 'w')")
    edit_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})
    assert fit(source, folder).fits
    (folder / "model.safetensors").unlink()
    assert (fit(source, folder).fits, fit(source, folder).findings[0].code) == (False, "no-model")
    assert not (folder / "ran").exists()


@pytest.fixture
def project(tmp_path):
    (tmp_path / "nets").mkdir()
    for name, text in {"__init__.py": "", "sizes.py": "WIDTH = 3", "net.py": NET}.items():
        (tmp_path / "nets" / name).write_text(text)
    keys = {"fc.weight": (2, 3), "fc.bias": (2,), "norm.running_mean": (2,), "norm.running_var": (2,)}
    save_file({name: torch.ones(shape) for name, shape in keys.items()}, tmp_path / "net.safetensors")
    return tmp_path


def test_a_class_in_a_package_is_built_on_command(project):
    outcome = weightlint_process("fit", "net.safetensors", "nets/net.py:Net", "--json", cwd=project)
    assert (outcome.status, outcome.json["matched"], outcome.json["missing"]) == (0, 4, [])


@pytest.mark.parametrize(
    ("target", "status", "words"),
    [
        ("nets/net.py:broken", 1, "line 16: ZeroDivisionError"),
        ("nets/net.py:Nett", 2, "It defines `Net` and `broken`"),
        ("nets/net.py", 2, "as in `nets/net.py:Net`"),
        ("absent.py:Net", 2, "does not exist"),
        ("absent", 2, "does not exist"),
    ],
)
def test_a_target_that_gives_no_model_says_why(project, target, status, words):
    outcome = weightlint("fit", "net.safetensors", target, cwd=project)
    assert outcome.status == status and words in outcome.err


def test_a_cut_file_does_not_fit_though_its_keys_do(project):
    (project / "cut.safetensors").write_bytes((project / "net.safetensors").read_bytes()[:-4])
    outcome = weightlint("fit", "cut.safetensors", "net.safetensors", "--json", cwd=project)
    assert (outcome.status, outcome.json["fits"], outcome.json["findings"][0]["code"]) == (1, False, "truncated")


def test_two_training_checkpoints_are_compared_tensor_by_tensor(tmp_path):
    for epoch in (1, 2):
        torch.save({"epoch": epoch, "model": torch.nn.Linear(2, 2).state_dict()}, tmp_path / f"{epoch}.pt")
    assert fit(tmp_path / "1.pt", tmp_path / "2.pt").fits


def test_one_entry_of_a_training_checkpoint_is_a_target(tmp_path):
    model = torch.nn.Linear(2, 2)
    state = {"model": model.state_dict(), "optimizer": {"state": {0: {"exp_avg": torch.ones(2)}}}, "epoch": 1}
    torch.save(state, tmp_path / "last.pt")
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    assert "name the target `last.pt:model`." in weightlint("fit", "weights.pt", "last.pt", cwd=tmp_path).out
    assert weightlint("fit", "weights.pt", "last.pt:model", cwd=tmp_path).out.endswith("2 matched\n")
    assert "There is no `ema`" in weightlint("fit", "weights.pt", "last.pt:ema", cwd=tmp_path).err


def test_a_size_written_as_text_is_refused_as_transformers_refuses_it(llama):
    source, folder = llama
    edit_config(folder, hidden_size="8")
    with pytest.raises(Exception, match=r"hidden_size|'str'"):
        transformers.LlamaForCausalLM.from_pretrained(folder)
    (finding,) = formats.read(folder).findings
    assert finding.code == "corrupt" and "`hidden_size`" in finding.message
    assert finding in fit(source, folder).findings


def test_the_text_is_short_and_its_rules_can_be_pasted(tmp_path):
    for name, block in (("old", "attn\x1b[2J"), ("new", "attention"), ("odd", "it's")):
        save_file({f"h.{at}.{block}.weight": torch.ones(2) for at in range(300)}, tmp_path / f"{name}.safetensors")
    assert "\x1b" not in weightlint("fit", "old.safetensors", "new.safetensors", cwd=tmp_path).out
    lines = weightlint("fit", "odd.safetensors", "new.safetensors", cwd=tmp_path).out.splitlines()
    assert len(lines) == 5
    assert weightlint("fit", "odd.safetensors", "new.safetensors", *shlex.split(lines[-1]), cwd=tmp_path).status == 0
