"""The helpers for a user's own program, against torch, safetensors and peft."""

import argparse
import copy
import os
from dataclasses import dataclass, field

import pytest
import torch
import transformers
from peft import IA3Config, LoHaConfig, LoraConfig, PrefixTuningConfig, PromptTuningConfig, get_peft_model
from safetensors.torch import load_file, load_model, save_file
from torch import nn

from weightlint import WeightlintError, fit
from weightlint.torch import (
    LoadError,
    LoadWarning,
    load_adapted,
    load_config,
    load_weights,
    save_weights,
    select_device,
)

pytestmark = pytest.mark.filterwarnings("error::weightlint.torch.LoadWarning")
LEGACY_RULES = [
    "copy:embedder.weight=encoder.embedder.weight",
    "copy:embedder.weight=occupancy_decoder.embedder.weight",
    "drop:embedder.weight",
]


class Stage(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedder, self.mixer = nn.Embedding(6, 4), nn.Linear(4, 4)


class Shape(nn.Module):
    def __init__(self, outputs=3):
        super().__init__()
        self.encoder, self.occupancy_decoder = Stage(), Stage()
        self.ldr_head = nn.ModuleDict({"mixer": nn.Linear(4, outputs), "norm": nn.BatchNorm1d(outputs)})

    def forward(self, ids):
        hidden = sum(stage.mixer(stage.embedder(ids)) for stage in (self.encoder, self.occupancy_decoder))
        return self.ldr_head.norm(self.ldr_head.mixer(hidden))


def llama(**changes):
    sizes = {"vocab_size": 32, "hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 2}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(num_attention_heads=2, **sizes | changes))


def same(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def without(model, part):
    return {name: value for name, value in model.state_dict().items() if part not in name}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)


def test_an_old_key_fills_both_of_its_places_and_a_new_file_is_left_alone():
    saved, table = Shape(), torch.rand(6, 4)
    save_file(without(saved, "embedder") | {"embedder.weight": table}, "old.safetensors")
    model = Shape()
    assert load_weights(model, "old.safetensors", LEGACY_RULES).fits
    assert torch.equal(model.encoder.embedder.weight, table)
    assert torch.equal(model.occupancy_decoder.embedder.weight, table)
    save_weights(saved, "new.safetensors")
    load_weights(model, "new.safetensors", LEGACY_RULES)
    same(model, saved)


def test_a_strict_failure_explains_touches_nothing_and_offers_rules_that_work():
    saved, model = Shape(), Shape()
    torch.save({"epoch": 1, "net": nn.DataParallel(saved).state_dict()}, "last.pt")
    before = copy.deepcopy(model)
    with pytest.raises(LoadError, match=r"(?s)under `net`.*DataParallel.*'strip:module\.'") as failure:
        load_weights(model, "last.pt")
    same(model, before)
    load_weights(model, "last.pt", failure.value.report.suggested_rules)
    same(model, saved)


def test_a_lenient_load_warns_of_what_it_leaves_and_reports_as_torch_does():
    state = without(Shape(), "ldr_head") | {"old.weight": torch.ones(1)}
    save_file(state, "trunk.safetensors")
    with pytest.warns(LoadWarning, match="ldr_head") as caught:
        report = load_weights(model := Shape(), "trunk.safetensors", strict=False)
    assert caught[0].filename == __file__
    assert torch.equal(model.encoder.mixer.weight, state["encoder.mixer.weight"])
    assert [report.missing, report.unexpected] == list(map(sorted, Shape().load_state_dict(state, strict=False)))


@pytest.mark.parametrize(("saved", "words"), [(nn.DataParallel(Shape()), "module."), (Shape(outputs=5), "5 outputs")])
def test_loading_nothing_or_a_wrong_shape_raises_even_when_lenient(saved, words):
    torch.save(saved.state_dict(), "other.pt")
    before = copy.deepcopy(model := Shape())
    with pytest.raises(LoadError, match=words):
        load_weights(model, "other.pt", strict=False)
    same(model, before)


@pytest.mark.parametrize("path", ["saved", "saved/model.safetensors.index.json"])
def test_shards_and_a_tied_head_load_strictly(path):
    (saved := llama(tie_word_embeddings=True)).save_pretrained("saved", max_shard_size="2KB")
    model = llama(tie_word_embeddings=True)
    assert load_weights(model, path).tied == ["lm_head.weight"]
    same(model, saved)
    assert model.lm_head.weight is model.model.embed_tokens.weight


def test_two_values_for_one_tied_weight_warn():
    save_weights(llama(), "untied.safetensors")
    with pytest.warns(LoadWarning, match="different values"):
        load_weights(llama(tie_word_embeddings=True), "untied.safetensors")


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_what_torchs_own_hooks_accept_is_accepted():
    saved = nn.Sequential(nn.utils.weight_norm(nn.Linear(2, 3)), nn.Linear(3, 2))
    save_file(saved.state_dict(), "old.safetensors")
    model = nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Linear(2, 3)), nn.LazyLinear(2))
    load_weights(model, "old.safetensors")
    torch.testing.assert_close(model(torch.ones(2)), saved(torch.ones(2)))


def test_a_model_without_memory_and_a_pickled_object_are_refused():
    torch.save({"net": Shape().state_dict(), "args": argparse.Namespace()}, "last.pt")
    with pytest.raises(LoadError, match="meta device"):
        load_weights(Shape().to("meta"), "last.pt", ["select:net"])
    with pytest.raises(LoadError, match=r"argparse\.Namespace"):
        load_weights(Shape(), "last.pt", ["select:net"])
    with torch.serialization.safe_globals([argparse.Namespace]):
        assert load_weights(Shape(), "last.pt", ["select:net"]).fits


def test_tied_weights_are_saved_once_for_any_loader():
    save_weights(saved := llama(tie_word_embeddings=True), "runs/model.safetensors")
    assert load_file("runs/model.safetensors").keys() == saved.state_dict().keys() - {"lm_head.weight"}
    load_model(model := llama(tie_word_embeddings=True), "runs/model.safetensors")
    same(model, saved)


@pytest.mark.parametrize("name", ["views.safetensors", "views.pt"])
def test_views_of_one_buffer_are_saved_with_their_own_values(name):
    def views():
        flat = torch.rand(4, 4)
        return nn.ParameterDict({"top": flat[:2], "bottom": flat[2:], "turned": flat.T})

    save_weights(saved := views(), name)
    load_weights(model := views(), name)
    same(model, saved)


def test_a_failed_save_keeps_the_older_file(monkeypatch):
    save_weights(Shape(), "last.safetensors")
    save_weights(saved := Shape(), "last.safetensors")
    monkeypatch.setattr(os, "fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        save_weights(Shape(), "last.safetensors")
    assert os.listdir() == ["last.safetensors"]
    os.close(os.open("other", os.O_CREAT, 0o666))
    assert os.stat("last.safetensors").st_mode == os.stat("other").st_mode
    load_weights(model := Shape(), "last.safetensors")
    same(model, saved)


def train(model, config):
    """The adapted model, with all that peft saves moved away from its first values."""
    tuned = get_peft_model(model, config)
    for parameter in tuned.parameters():
        if parameter.requires_grad:
            nn.init.normal_(parameter)
    tuned.save_pretrained("tuned")
    return tuned.eval()


@pytest.mark.parametrize("targets", [["encoder.mixer"], ["mixer"]], ids=["plain head", "adapted head"])
def test_base_adapter_and_unfrozen_head_give_the_trained_model(targets):
    trained = Shape()
    trained.occupancy_decoder.embedder.load_state_dict(trained.encoder.embedder.state_dict())
    trunk = {name: value for name, value in without(trained, "embedder").items() if "ldr_head" not in name}
    save_file(trunk | {"embedder.weight": trained.encoder.embedder.weight.data}, "base.safetensors")
    tuned = train(trained, LoraConfig(r=2, target_modules=targets))
    torch.save({"ldr_head": trained.ldr_head.state_dict()}, "tuned/unfrozen_weights.pth")
    loaded = load_adapted(Shape(), "base.safetensors", "tuned", LEGACY_RULES).eval()
    assert torch.equal(loaded(torch.arange(6)), tuned(torch.arange(6)))


@pytest.mark.filterwarnings("ignore:(?s).*(config file|save_embedding_layers|tie_word)")
@pytest.mark.parametrize(
    "config",
    [
        LoraConfig(r=2, target_modules="all-linear", use_dora=True, task_type="CAUSAL_LM"),
        LoraConfig(r=2, target_modules=["q_proj", "embed_tokens"], rank_pattern={"q_proj": 3}),
        LoraConfig(r=2, target_modules=["v_proj"], modules_to_save=["lm_head"], layers_to_transform=[1]),
        IA3Config(target_modules=["k_proj", "down_proj"], feedforward_modules=["down_proj"]),
        LoHaConfig(r=2, target_modules=["q_proj"]),
        LoraConfig(r=2, target_modules=["q_proj"], trainable_token_indices=[1, 2]),
        PromptTuningConfig(num_virtual_tokens=2, task_type="CAUSAL_LM"),
        PrefixTuningConfig(num_virtual_tokens=2, task_type="CAUSAL_LM"),
    ],
)
def test_pefts_own_kinds_of_adapter_load(config):
    save_weights(trained := llama(), "base.safetensors")
    tuned, ids = train(trained, config), torch.arange(6)[None]
    assert torch.equal(load_adapted(llama(), "base.safetensors", "tuned").eval()(ids).logits, tuned(ids).logits)


@pytest.mark.parametrize(
    ("unfrozen", "words"),
    [
        ({"ldr_haed": Shape().ldr_head.state_dict()}, "Did you mean `ldr_head`"),
        ({"ldr_head": Shape(outputs=5).ldr_head.state_dict()}, "5 outputs"),
        ({"ldr_head": without(Shape().ldr_head, "mixer.bias")}, "lacks `ldr_head.mixer.bias`"),
    ],
)
def test_a_bundle_is_judged_as_one_before_the_model_is_touched(unfrozen, words):
    save_weights(Shape(), "base.safetensors")
    train(Shape(), LoraConfig(r=2, target_modules=["encoder.mixer"]))
    assert fit("tuned", "base.safetensors").fits
    torch.save(unfrozen, "tuned/unfrozen_weights.pth")
    report = fit("tuned", "base.safetensors")
    assert not report.fits and words in report.findings[0].message
    before = copy.deepcopy(model := Shape())
    with pytest.raises(LoadError, match=words):
        load_adapted(model, "base.safetensors", "tuned")
    same(model, before)


def test_a_base_that_leaves_a_gap_is_refused():
    save_file(without(Shape(), "embedder"), "base.safetensors")
    train(Shape(), LoraConfig(r=2, target_modules=["encoder.mixer"]))
    with pytest.raises(LoadError, match="embedder"):
        load_adapted(Shape(), "base.safetensors", "tuned")


@pytest.mark.parametrize(("cuda", "mps", "name"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_the_best_device_is_selected(monkeypatch, cuda, mps, name):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert select_device() == torch.device(name)


@dataclass
class Network:
    width: int = 8


@dataclass
class Run:
    root: str
    weights: str = "${root}/last.pt"
    network: Network = field(default_factory=Network)


def test_a_config_is_resolved_and_given_its_schema(tmp_path):
    (tmp_path / "run.yaml").write_bytes(
        "\ufeffroot: 模型\r\nweights: ${root}/${network.width}.pt\r\nnetwork: {width: '4'}".encode()
    )
    assert load_config("run.yaml", Run) == Run("模型", "模型/4.pt", Network(4))
    plain = load_config("run.yaml")
    plain.root = "elsewhere"
    assert plain.weights == "模型/4.pt"


@pytest.mark.parametrize(
    ("text", "schema", "words"),
    [
        ("root: a\nnetwork: {width: wide}", Run, "at `network.width`"),
        ("root: a\nnetwork: {depth: 2}", Run, "at `network.depth`"),
        ("root: a\nnetwork: 3", Run, "`network`"),
        ("weights: a", Run, "at `root`"),
        ("a: {b: '${c}'}", None, "at `a.b`"),
        ("a: [", None, "not valid YAML"),
        ("- 1", Run, "run.yaml"),
    ],
)
def test_a_wrong_config_names_the_key(tmp_path, text, schema, words):
    (tmp_path / "run.yaml").write_text(text)
    with pytest.raises(WeightlintError, match=words):
        load_config("run.yaml", schema)
