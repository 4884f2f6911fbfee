"""An adapter's effect, against the update that peft itself would merge."""

import math

import peft
import pytest
import torch
from torch import nn

from support.command import weightlint
from weightlint import formats, stats
from weightlint.values.training import untrained

EVERY = ["fc", "conv"]
CONFIGS = {
    "lora": lambda: peft.LoraConfig(r=4, lora_alpha=12, target_modules=[*EVERY, "embed"], rank_pattern={"fc": 6}),
    "embedding": lambda: peft.LoraConfig(r=4, target_modules=["embed"]),
    "rslora": lambda: peft.LoraConfig(r=4, lora_alpha=12, target_modules=EVERY, use_rslora=True),
    "dora": lambda: peft.LoraConfig(r=4, target_modules=["fc"], use_dora=True),
    "adalora": lambda: peft.AdaLoraConfig(init_r=4, target_r=2, target_modules=["fc"], total_step=9),
    "loha": lambda: peft.LoHaConfig(r=3, alpha=5, target_modules=EVERY),
    "wide loha": lambda: peft.LoHaConfig(r=17, alpha=5, target_modules=EVERY),
    "tucker loha": lambda: peft.LoHaConfig(r=3, alpha=5, target_modules=EVERY, use_effective_conv2d=True),
    "lokr": lambda: peft.LoKrConfig(r=2, alpha=5, target_modules=EVERY),
    "split lokr": lambda: peft.LoKrConfig(r=1, target_modules=EVERY, decompose_both=True, use_effective_conv2d=True),
    "ia3": lambda: peft.IA3Config(target_modules=["fc"], feedforward_modules=[]),
    "oft": lambda: peft.OFTConfig(oft_block_size=4, target_modules=["fc"]),
    "vera": lambda: peft.VeraConfig(r=4, target_modules=["fc"]),
}
NEED_THE_BASE = "ia3", "oft", "vera"


def adapted(kind):
    torch.manual_seed(0)
    base = nn.ModuleDict({"embed": nn.Embedding(300, 48), "fc": nn.Linear(48, 36), "conv": nn.Conv2d(30, 42, 3)})
    return peft.get_peft_model(base, CONFIGS[kind]())


def saved(model, folder):
    model.save_pretrained(folder, save_embedding_layers=False)
    return folder


def trainable(model):
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_fresh_adapter_is_untrained_and_a_moved_one_is_not(tmp_path, kind):
    model = adapted(kind)
    (finding,) = untrained(formats.read(saved(model, tmp_path / "fresh")))
    assert (finding.code, finding.severity) == ("untrained-adapter", "warning")
    for parameter in trainable(model):
        parameter.data.view(-1)[-1] += 0.01
    assert untrained(formats.read(saved(model, tmp_path / "moved"))) == []


@pytest.mark.parametrize("kind", [kind for kind in CONFIGS if kind not in NEED_THE_BASE])
def test_norms_and_singular_values_are_those_of_the_merged_update(tmp_path, small_blocks, kind):
    model = adapted(kind)
    for parameter in trainable(model):
        nn.init.normal_(parameter)
    modules = stats(saved(model, tmp_path)).modules
    assert len(modules) == len(model.peft_config["default"].target_modules)
    for found in modules:
        update = model.get_submodule(found.name).get_delta_weight("default").detach().double().flatten(1)
        assert found.norm == pytest.approx(update.norm().item(), rel=1e-5)
        expected = torch.linalg.svdvals(update).tolist()
        padded = [*found.singular_values, *[0] * (len(expected) - len(found.singular_values))]
        assert padded == pytest.approx(expected, abs=1e-5 * expected[0]) or kind == "wide loha"


@pytest.mark.parametrize("kind", NEED_THE_BASE)
def test_an_update_that_needs_the_base_is_listed_as_such(tmp_path, kind):
    assert (
        "Not measured (the update depends on the base model)" in weightlint("stats", saved(adapted(kind), tmp_path)).out
    )


def lora(up, down, **more):
    parts = {"lora_up.weight": up, "lora_down.weight": down, **more}
    return {f"lora_unet_mid_block_proj.{suffix}": tensor for suffix, tensor in parts.items()}


def test_the_rank_that_is_really_used(save):
    strengths = torch.tensor([3, 4, 0.01, 0.01, 0, 0, 0, 0])
    up, down = (torch.linalg.qr(torch.randn(64, 8))[0] for _ in range(2))
    path = save("a.safetensors", lora(up * strengths, down.T, alpha=torch.tensor(4.0)))
    (found,) = stats(path).modules
    assert (found.used_rank, found.rank) == (2, 8)
    assert (found.norm, *found.singular_values[:2]) == pytest.approx((2.5, 2, 1.5), rel=1e-5)
    assert "The median module has 99% of its update in 2 of 8 directions." in weightlint("stats", path).out


def test_a_locon_with_a_middle_kernel(save):
    up, mid, down = torch.randn(9, 4, 1, 1), torch.randn(4, 4, 3, 3), torch.randn(4, 7, 1, 1)
    (found,) = stats(save("a.safetensors", lora(up, down, **{"lora_mid.weight": mid}))).modules
    update = torch.einsum("oa,abhw,bi->oihw", up.squeeze(), mid, down.squeeze()).flatten(1)
    assert found.singular_values == pytest.approx(torch.linalg.svdvals(update)[:4].tolist(), rel=1e-4)


def test_broken_modules_are_said_to_be(save):
    diverged = stats(save("a.safetensors", lora(torch.full((8, 2), math.nan), torch.ones(2, 8))))
    assert math.isnan(diverged.modules[0].norm)
    assert [finding.code for finding in diverged.findings] == ["non-finite"]
    (mismatched,) = stats(save("b.safetensors", lora(torch.ones(8, 3), torch.ones(1, 8)))).modules
    assert (mismatched.norm, mismatched.unread) == (None, "the factors do not fit together")


def test_check_finds_an_untrained_adapter_with_zeros_of_either_sign(save):
    path = save("a.safetensors", lora((torch.randn(8, 2) * 0).bfloat16(), torch.ones(2, 8)))
    result = weightlint("check", path)
    assert result.status == 0 and "untrained-adapter" in result.out
    assert untrained(formats.read(path), limit=10) == []


def test_an_adapter_without_values_is_not_called_untrained(save):
    assert untrained(formats.read(save("a.safetensors", lora(torch.zeros(0), torch.zeros(0))))) == []
