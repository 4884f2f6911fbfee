import json
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.adapters import CASES, SPELLINGS, base_layers, bases, load_case, lora_shapes, write_case, write_sparse
from weightlint import adapters, formats
from weightlint.adapters.architectures import CLIPS, DENOISERS, T5_XXL
from weightlint.adapters.families import TITLES, index
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.matching.peft.fitting import fit_adapter
from weightlint.matching.target import Target


def in_memory(shapes, config=None, metadata=None):
    tensors = {name: Tensor("float16", tuple(shape)) for name, shape in shapes.items()}
    return Checkpoint("a.safetensors", "safetensors", None, tensors, metadata=metadata or {}, adapter_config=config)


def codes(checkpoint):
    return [finding.code for finding in adapters.findings(checkpoint)]


@pytest.mark.parametrize("name", CASES)
def test_shared_case(name, tmp_path):
    case = load_case(name)
    path = write_case(name, tmp_path)
    checkpoint = formats.read(path)
    adapter, expected = adapters.detect(checkpoint), case["expected"]
    path.unlink()
    assert codes(checkpoint) == case["findings"]
    if expected is None:
        assert adapter is None
        return
    for field in ("algorithm", "convention", "ranks", "alphas"):
        assert getattr(adapter, field) == expected[field]
    if case["family"]["decidable"] or not expected["families"]:
        assert adapter.families == expected["families"]
    else:
        assert case["family"]["truth"] in adapter.families
        assert set(adapter.families) <= set(expected["families"])


@pytest.mark.parametrize(
    ("name", "scales"),
    [
        ("peft-llama-rslora", [2]),
        ("kohya-sd15-rslora", [2]),
        ("peft-llama-rank-pattern", [2, 4]),
        ("diffusers-flux1-embedded-config", [0.5]),
        ("lycoris-flux1-lokr-full", [1]),
        ("kohya-wan", [1 / 32]),
        ("peft-no-config", []),
        ("kohya-sdxl-oft", []),
    ],
)
def test_scales(name, scales, tmp_path):
    assert adapters.detect(formats.read(write_case(name, tmp_path))).scales == scales


def test_the_tables_have_every_published_layer_at_its_size():
    for base in bases():
        rows = [row for row in (*DENOISERS, *CLIPS, T5_XXL) if list(row.families) == base["families"]]
        tables = [{entry.path: entry.shape for entry in index(row).entries.values()} for row in rows]

        def agrees(table, layers=base["modules"]):
            return all(
                len(table.get(name, ())) == len(shape)
                and all(ours in (None, theirs) for ours, theirs in zip(table[name], shape, strict=True))
                for name, shape in layers.items()
            )

        assert any(map(agrees, tables)), (base["model"], base["names"])


def test_any_subset_of_a_published_model_allows_the_families_that_have_it():
    denoisers = [base for base in bases() if base["role"] == "denoiser"]
    flattened = [{name.replace(".", "_"): shape for name, shape in base["modules"].items()} for base in denoisers]
    chance = random.Random(0)
    for base in denoisers * 12:
        names = list(base["modules"])
        ends = {name.split(".")[-1] for name in chance.sample(names, chance.choice([1, 2, 5, 30]))}
        names = [name for name in names if name.split(".")[-1] in ends]
        layers = {name: base["modules"][name] for name in names[: chance.choice([1, 4, 30, 200])]}
        convention = chance.choice(list(SPELLINGS))
        having = {
            other["families"][0]
            for other, own in zip(denoisers, flattened, strict=True)
            if all(own.get(name.replace(".", "_")) == shape for name, shape in layers.items())
        }
        adapter = adapters.detect(in_memory(lora_shapes(layers, convention, rank=3)))
        assert (adapter.ranks, adapter.convention) == ([3], convention)
        # The facts lack some layers outside the blocks, and the other inputs that such a layer may take.
        in_blocks = any("blocks" in name or "layers" in name for name in layers)
        assert set(adapter.families) == having if in_blocks else set(adapter.families) >= having, (
            base["model"],
            layers,
        )


def test_every_family_has_a_title():
    assert {word for row in DENOISERS for word in row.families} <= TITLES.keys()


def test_an_adapter_that_ends_on_the_last_blocks_names_that_family_first():
    adapter = adapters.detect(in_memory(lora_shapes(base_layers("FLUX.1 dev"), "diffusers")))
    assert adapter.families == ["flux1"]
    blocks = {name: shape for name, shape in base_layers("FLUX.1 dev").items() if "blocks" in name}
    adapter = adapters.detect(in_memory(lora_shapes(blocks, "diffusers", rank=16)))
    assert adapters.describe(adapter) == "rank 16 · diffusers names · for FLUX.1 (HunyuanVideo fits too)"


@pytest.mark.parametrize("level", ["text_model.", ""])
def test_clip_is_known_with_and_without_its_outer_level(level):
    layers = {f"{level}encoder.layers.{block}.self_attn.q_proj": (1280, 1280) for block in range(32)}
    assert adapters.detect(in_memory(lora_shapes(layers, "diffusers", prefix="text_encoder_2."))).families == [
        "sd3",
        "sdxl",
    ]


@pytest.mark.parametrize(
    ("names", "families"),
    [
        ("model.layers.0.self_attn.qkv_proj model.layers.0.mlp.gate_up_proj lm_head", ["llama"]),
        ("model.language_model.layers.3.self_attn.q_proj model.visual.blocks.0.attn.qkv", ["llama"]),
        ("model.layers.0.mlp.experts.7.up_proj model.layers.0.mlp.gate", ["llama"]),
        ("layers.0.self_attn.q_proj", ["llama"]),
        ("roberta.encoder.layer.0.output.dense roberta.pooler.dense", ["bert"]),
        ("model.layers.0.self_attn.q_proj model.layers.0.mlp.fc1", []),
        ("vit.encoder.layer.0.attention.attention.query", []),
        ("transformer.h.0.attn.q_proj", []),
        ("gpt_neox.layers.0.attention.query_key_value", []),
        ("vision_model.encoder.layers.0.self_attn.q_proj", []),
    ],
)
def test_language_models_are_known_at_any_width(names, families):
    assert adapters.detect(in_memory(lora_shapes(dict.fromkeys(names.split(), (24, 40)), "peft"))).families == families


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: state,
        lambda state: {"state_dict": state, "epoch": 3},
        lambda state: {
            "model": state,
            "ema": {key: value[:1] if value.ndim else value for key, value in state.items()},
        },
        lambda state: {f"module.{key}": value for key, value in state.items()},
    ],
)
def test_a_torch_file_is_read_like_any_other(wrap, tmp_path):
    import torch

    stem = "lora_unet_down_blocks_0_attentions_0_transformer_blocks_0_attn2_to_k"
    state = {f"{stem}.lora_down.weight": torch.ones(4, 768), f"{stem}.lora_up.weight": torch.ones(320, 4)}
    torch.save(wrap(state | {f"{stem}.alpha": torch.tensor(2)}), tmp_path / "a.pt")
    checkpoint = formats.read(tmp_path / "a.pt")
    assert adapters.detect(checkpoint) == adapters.Adapter("lora", [4], [2], [0.5], "kohya", ["sd1"])
    assert adapters.extras(checkpoint) == {}


def test_a_cut_file_keeps_its_rank_and_invents_no_alpha(tmp_path):
    shapes = lora_shapes({"q": (8, 8)}, "kohya") | {"lora_unet_q.alpha": ()}
    path = write_sparse(tmp_path / "a.safetensors", shapes, {"lora_unet_q.alpha": 4})
    path.write_bytes(path.read_bytes()[:-10])
    assert adapters.detect(formats.read(path)) == adapters.Adapter("lora", [2], [], [], "kohya", [])


@pytest.mark.parametrize("alpha", [math.nan, math.inf])
def test_an_alpha_that_is_no_number_is_left_out(alpha, tmp_path):
    shapes = lora_shapes({"q": (8, 8)}, "kohya") | {"lora_unet_q.alpha": ()}
    path = write_sparse(tmp_path / "a.safetensors", shapes, {"lora_unet_q.alpha": alpha})
    assert adapters.detect(formats.read(path)).alphas == []


def test_some_ungathered_tensors_are_an_empty_adapter_too():
    shapes = lora_shapes({"q": (8, 8)}, "peft") | dict.fromkeys(lora_shapes({"v": (8, 8)}, "peft"), (0,))
    assert codes(in_memory(shapes)) == ["empty-adapter"]


@pytest.mark.parametrize("ends", ["lora_up.weight", "hada_w1_a hada_w1_b hada_w2_a", "lokr_w1 lokr_w2_a", "lokr_w2"])
def test_any_algorithm_can_lack_a_matrix(ends):
    assert codes(in_memory({f"q.{end}": (4, 4) for end in ends.split()})) == ["unpaired-matrix"]


def test_a_pattern_that_could_take_for_ever_is_not_run():
    config = {"r": 8, "lora_alpha": 8, "rank_pattern": {"(a+)+b": 2}}
    assert codes(in_memory(lora_shapes({"a" * 80: (8, 8)}, "peft"), config)) == []


def test_the_embedded_config_is_read_for_each_component():
    shapes = lora_shapes({"q": (8, 8)}, "diffusers") | lora_shapes({"k": (8, 8)}, "diffusers", prefix="text_encoder.")
    fields = {"transformer.r": 2, "transformer.lora_alpha": 4, "text_encoder.r": 2, "text_encoder.lora_alpha": 1}
    checkpoint = in_memory(shapes, metadata={"lora_adapter_metadata": json.dumps(fields)})
    assert [module.scale for module in adapters.modules(checkpoint)] == [2, 0.5]


@pytest.mark.parametrize(
    ("key", "value", "sensitive"),
    [
        ("ss_tag_frequency", "{}", True),
        ("ss_vae_name", "/home/ana/vae.pt", True),
        ("ss_vae_name", "D:\\models\\vae.pt", True),
        ("ss_network_args", '{"preset": "~/preset.toml"}', True),
        ("base_model_name_or_path", "meta-llama/Llama-3.2-1B", False),
        ("modelspec.architecture", "stable-diffusion-v1/lora", False),
        ("modelspec.license", "https://example.org/license/1", False),
    ],
)
def test_sensitive_metadata(key, value, sensitive):
    assert adapters.is_sensitive(key, value) is sensitive


ENDS = [
    *("lora_A.weight", "lora_B.weight", "lora_E", "lora_mid.weight", "lora_embedding_A", "dora_scale", "alpha"),
    *("hada_w1_a", "hada_w1_b", "hada_t1", "lokr_w1", "lokr_w2_a", "lokr_w2_b", "lokr_t2"),
    *("ia3_l", "weight", "on_input", "oft_R.weight", "oft_blocks", "vera_lambda_b", "vera_lambda_d"),
]
STEMS = ["q", "base_model.model.q", "lora_unet_double_blocks_0_img_attn_qkv", "text_encoder.encoder.layers.0.mlp.fc1"]
FIELDS = [
    *("r", "init_r", "lora_alpha", "alpha", "rank_pattern", "alpha_pattern"),
    *("use_rslora", "peft_type", "target_parameters"),
    *("target_modules", "modules_to_save", "layers_to_transform", "task_type"),
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("q(", max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["q", "q.lora_E", "(", ".*"]), inner),
    max_leaves=4,
)


@given(
    st.dictionaries(
        st.builds("{}.{}".format, st.sampled_from(STEMS), st.sampled_from(ENDS)),
        st.lists(st.integers(0, 3), max_size=4),
    ),
    st.none() | st.dictionaries(st.sampled_from(FIELDS), JSON),
)
def test_any_shapes_and_any_config_give_a_plain_answer(shapes, config):
    checkpoint = in_memory(shapes, config)
    adapter = adapters.detect(checkpoint)
    assert adapter or not codes(checkpoint)
    if adapter:
        report = fit_adapter(checkpoint, Target({"q.weight": (2, 3), "k.weight": (2,), "v.weight": None}))
        assert report.fits != bool(report.findings)
        assert adapters.describe(adapter)
        assert all(map(math.isfinite, adapter.alphas + adapter.scales))
        assert set(codes(checkpoint)) <= {"empty-adapter", "unpaired-matrix", "adapter-config-mismatch"}
