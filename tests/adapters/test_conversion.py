"""Converted adapters against merged weights, diffusers' own loader, and its converters from the original names."""

import copy

import diffusers
import peft
import pytest
import torch
import transformers
from diffusers.loaders import single_file_utils
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from support.adapters import base_layers, lora_shapes, write_case, write_sparse
from support.command import weightlint
from weightlint import adapters, convert, formats
from weightlint.adapters.architectures import DENOISERS
from weightlint.conversion.lora import convert_lora
from weightlint.records import WeightlintError
from weightlint.values.effect import effects

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def unet():
    return diffusers.UNet2DConditionModel(
        block_out_channels=(8, 16),
        down_block_types=("CrossAttnDownBlock2D",) * 2,
        up_block_types=("CrossAttnUpBlock2D",) * 2,
        cross_attention_dim=12,
        attention_head_dim=2,
        norm_num_groups=2,
    )


def flux():
    sizes = {"attention_head_dim": 8, "num_attention_heads": 2, "joint_attention_dim": 12, "pooled_projection_dim": 6}
    return diffusers.FluxTransformer2DModel(
        in_channels=4, num_layers=2, num_single_layers=2, axes_dims_rope=(2, 2, 4), **sizes
    )


def clip():
    sizes = {"hidden_size": 12, "intermediate_size": 20, "num_hidden_layers": 2, "num_attention_heads": 2}
    return transformers.CLIPTextModel(transformers.CLIPTextConfig(vocab_size=30, **sizes))


def layers_of(model):
    kinds = (torch.nn.Linear, torch.nn.Conv2d)
    return {name: tuple(layer.weight.shape) for name, layer in model.named_modules() if isinstance(layer, kinds)}


def random_lora(layers, convention="kohya", prefix=None, dtype=torch.float32):
    """With mixed ranks and alphas. Also gives each layer's scaled update."""
    tensors, updates = {}, {}
    for number, (name, shape) in enumerate(layers.items()):
        rank, alpha = (2, 3, 2, 5)[number % 4], (1, 7, 0.5)[number % 3]
        pair = {
            key: torch.randn(size).to(dtype)
            for key, size in lora_shapes({name: shape}, convention, rank, prefix).items()
        }
        down, up = (factor.double().flatten(1) for factor in pair.values())
        tensors |= pair | {next(iter(pair)).rsplit(".", 2)[0] + ".alpha": torch.tensor(alpha)}
        updates[name] = (up @ down * alpha / rank).reshape(shape)
    return tensors, updates


def updates_in(path):
    """By the rule of kohya and ComfyUI, and of diffusers where there is no alpha."""
    tensors, updates = load_file(path), {}
    for key, down in tensors.items():
        stem, _, role = key.removesuffix(".weight").rpartition(".")
        if role in ("lora_down", "lora_A"):
            up = tensors[f"{stem}.{'lora_up' if role == 'lora_down' else 'lora_B'}.weight"]
            scale = float(tensors.get(f"{stem}.alpha", len(down))) / len(down)
            updates[stem] = (up.double().flatten(1) @ down.double().flatten(1) * scale).reshape(-1, *down.shape[1:])
    return updates


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, update in ours.items():
        torch.testing.assert_close(update.double(), theirs[name].double(), rtol=0, atol=2e-5, msg=name)


def prefixed(prefix, updates):
    return {prefix + (name.replace(".", "_") if prefix.endswith("_") else name): one for name, one in updates.items()}


def loaded_updates(model):
    layers = ((name, layer) for name, layer in model.named_modules() if isinstance(layer, peft.tuners.lora.LoraLayer))
    return {name: layer.get_delta_weight(layer.active_adapter[0]) for name, layer in layers}


def write(path, tensors, metadata=None):
    save_file({key: value.contiguous() for key, value in tensors.items()}, path, metadata)
    return path


@pytest.mark.parametrize(
    ("to", "prefix"), [("kohya", "lora_unet_"), ("diffusers", "unet."), ("comfy", "diffusion_model.")]
)
def test_a_peft_adapter_keeps_what_merging_it_adds(to, prefix, tmp_path):
    base = unet()
    options = {
        "rank_pattern": {"to_v": 3},
        "alpha_pattern": {"conv1": 7},
        "use_rslora": True,
        "init_lora_weights": False,
    }
    model = peft.get_peft_model(
        copy.deepcopy(base), peft.LoraConfig(r=2, target_modules=["to_q", "to_v", "conv1"], **options)
    )
    model.save_pretrained(tmp_path / "adapter")
    merged = model.merge_and_unload().state_dict()
    added = {key[:-7]: merged[key] - old for key, old in base.state_dict().items() if not merged[key].equal(old)}

    out = tmp_path / "out.safetensors"
    assert weightlint("convert", tmp_path / "adapter", out, "--to", to).status == 0
    assert_same(updates_in(out), prefixed(prefix, added))
    assert adapters.detect(formats.read(out)).convention == to


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_diffusers_loads_a_converted_kohya_file_with_its_text_encoder(dtype, tmp_path):
    parts = dict.fromkeys(["vae", "tokenizer", "safety_checker", "feature_extractor"])
    pipeline = diffusers.StableDiffusionPipeline(unet=unet(), text_encoder=clip(), scheduler=None, **parts)
    pipeline.save_pretrained(tmp_path / "base")
    main, main_updates = random_lora(layers_of(pipeline.unet), dtype=dtype)
    text, text_updates = random_lora(layers_of(pipeline.text_encoder), prefix="lora_te_text_model_", dtype=dtype)
    source = write(tmp_path / "kohya.safetensors", main | text)

    convert_lora(source, tmp_path / "out.safetensors", "diffusers", tmp_path / "base")
    pipeline.load_lora_weights(tmp_path / "out.safetensors")
    assert_same(loaded_updates(pipeline.unet), main_updates)
    assert_same(loaded_updates(pipeline.text_encoder), text_updates)
    assert not adapters.findings(formats.read(tmp_path / "out.safetensors"))


def tiny_original_flux(width=16):
    """Black Forest Labs' layers, at the sizes of `flux()`."""
    layers = {"img_in": (width, 4), "txt_in": (width, 12), "final_layer.linear": (4, width)}
    layers["final_layer.adaLN_modulation.1"] = (2 * width, width)
    for name, (rows, columns) in base_layers("FLUX.1 dev", "original").items():
        if int(name.split(".")[1]) < 2:
            layers[name] = (rows * width // 3072, columns * width // 3072)
    return layers


def split_as_diffusers_does(updates):
    wanted = {}
    for name, update in updates.items():
        stack, *rest = name.split(".")
        if name.endswith("attn.qkv"):
            ends = ("to_q", "to_k", "to_v") if "img" in name else ("add_q_proj", "add_k_proj", "add_v_proj")
            wanted |= dict(
                zip((f"transformer_blocks.{rest[0]}.attn.{end}" for end in ends), update.chunk(3), strict=True)
            )
        elif name.endswith("linear1"):
            names = (
                f"single_transformer_blocks.{rest[0]}.{end}"
                for end in ("attn.to_q", "attn.to_k", "attn.to_v", "proj_mlp")
            )
            wanted |= dict(zip(names, update.split([16, 16, 16, 64]), strict=True))
        elif name.endswith("linear2"):
            wanted[f"single_transformer_blocks.{rest[0]}.proj_out"] = update
        elif name.endswith("adaLN_modulation.1"):
            wanted["norm_out.linear"] = single_file_utils.swap_scale_shift(update, 0)
        elif stack == "final_layer":
            wanted["proj_out"] = update
    return wanted


FUSED = ("qkv", "linear1", "linear2", "adaLN_modulation.1", "final_layer.linear")


@pytest.mark.parametrize("convention", ["kohya", "comfy", "other"])
def test_fused_layers_are_split_for_diffusers(convention, tmp_path):
    model = flux()
    model.save_pretrained(tmp_path / "base")
    tensors, updates = random_lora(
        {name: shape for name, shape in tiny_original_flux().items() if name.endswith(FUSED)}, convention
    )
    source = write(tmp_path / "in.safetensors", tensors)
    with pytest.raises(WeightlintError, match=r"cannot be mapped: .*qkv.*--base"):
        convert_lora(source, tmp_path / "out.safetensors", "diffusers")

    convert_lora(source, tmp_path / "out.safetensors", "diffusers", tmp_path / "base")
    pipeline = diffusers.FluxPipeline(*[None] * 6, transformer=model)
    pipeline.load_lora_weights(tmp_path / "out.safetensors")
    assert_same(loaded_updates(model), split_as_diffusers_does(updates))


@pytest.mark.parametrize("left_out", ["nothing", "to_k"])
def test_split_layers_are_fused_for_a_single_file_base(left_out, tmp_path):
    original = tiny_original_flux()
    base = write_sparse(
        tmp_path / "base.safetensors",
        {f"model.diffusion_model.{name}.weight": shape for name, shape in original.items()},
    )
    parts = split_as_diffusers_does({name: torch.zeros(shape) for name, shape in original.items()})
    tensors, updates = random_lora(
        {name: part.shape for name, part in parts.items() if left_out not in name}, "diffusers"
    )

    convert_lora(write(tmp_path / "in.safetensors", tensors), tmp_path / "out.safetensors", "comfy", base)
    fused = {
        name.removeprefix("diffusion_model."): one for name, one in updates_in(tmp_path / "out.safetensors").items()
    }
    assert_same(split_as_diffusers_does(fused), parts | updates)


CONVERTERS = {
    "FLUX.1": "convert_flux_transformer_checkpoint_to_diffusers",
    "FLUX.2 klein 4B": "convert_flux2_transformer_checkpoint_to_diffusers",
    "SD3 Medium": "convert_sd3_transformer_checkpoint_to_diffusers",
    "SD3.5 Medium": "convert_sd3_transformer_checkpoint_to_diffusers",
    "HunyuanVideo": "convert_hunyuan_video_transformer_to_diffusers",
    "Z-Image": "convert_z_image_transformer_checkpoint_to_diffusers",
    "Lumina-Image 2.0": "convert_lumina2_to_diffusers",
    "Wan 1.3B": "convert_wan_transformer_to_diffusers",
    "LTX-Video 2B": "convert_ltx_transformer_checkpoint_to_diffusers",
}


@pytest.mark.parametrize("title", CONVERTERS)
def test_each_row_goes_where_diffusers_own_converter_puts_it(title, tmp_path):
    tensors, original, start = {}, {}, 0
    for layer in next(row for row in DENOISERS if row.title == title).layers():
        rows = torch.arange(start, start := start + sum(layer.parts.values()), dtype=torch.float64)[:, None]
        original |= {f"{layer.original}.weight": rows, f"{layer.original}.bias": rows[:, 0]}
        tensors[f"diffusion_model.{layer.original}.lora_A.weight"] = torch.ones(1, layer.in_size or 4, *layer.kernel)
        tensors[f"diffusion_model.{layer.original}.lora_B.weight"] = rows.reshape(-1, 1, *[1] * len(layer.kernel))
    norms = [f"double_blocks.{n}.{s}_attn.norm" for n in range(19) for s in ("img", "txt")]
    norms += [f"single_blocks.{n}.norm" for n in range(38)]
    if title == "FLUX.1":
        original |= {f"{norm}.{side}_norm.scale": torch.ones(1) for norm in norms for side in ("query", "key")}
    if title.startswith("SD3"):
        original["pos_embed"] = torch.ones(1)
    theirs = getattr(single_file_utils, CONVERTERS[title])(original)

    convert_lora(write(tmp_path / "in.safetensors", tensors), tmp_path / "out.safetensors", "diffusers")
    ours = {key: value for key, value in load_file(tmp_path / "out.safetensors").items() if "lora_B" in key}
    assert sum(map(len, ours.values())) == start
    for key, rows in ours.items():
        assert rows.flatten().equal(theirs[key.removeprefix("transformer.").replace(".lora_B", "")].flatten()), key


@pytest.mark.parametrize("model", ["Stable Diffusion 1.5 UNet", "SDXL UNet"])
def test_a_unets_two_namings_pair_up_as_published(model):
    pairs = dict(zip(base_layers(model), base_layers(model, "original"), strict=True))
    row = next(row for row in DENOISERS if model.startswith(row.title))
    assert {layer.diffusers: layer.original for layer in row.layers()} == pairs


@pytest.mark.parametrize(
    ("case", "to", "key"),
    [
        ("diffusers-attn-sd15", "kohya", "lora_unet_mid_block_attentions_0_transformer_blocks_0_attn1_to_out_0.alpha"),
        ("diffusers-sd15-legacy", "kohya", "lora_te_text_model_encoder_layers_0_self_attn_q_proj.lora_up.weight"),
        (
            "diffusers-sd15-legacy",
            "comfy",
            "text_encoders.clip_l.transformer.text_model.encoder.layers.0.self_attn.q_proj.alpha",
        ),
        ("peft-sd21", "comfy", "diffusion_model.middle_block.1.transformer_blocks.0.attn2.to_k.lora_down.weight"),
        ("kohya-sdxl-converted", "kohya", "lora_unet_input_blocks_4_1_transformer_blocks_0_attn1_to_q.alpha"),
        (
            "kohya-sdxl-self-attention",
            "diffusers",
            "unet.up_blocks.0.attentions.0.transformer_blocks.9.attn1.to_k.lora_A.weight",
        ),
        ("kohya-sd15-locon-mid", "diffusers", "unet.down_blocks.0.resnets.0.conv1.lora_A.weight"),
        ("xlabs-flux1", "diffusers", "transformer.transformer_blocks.18.attn.add_v_proj.lora_B.weight"),
        ("public-flux1-kohya-clip", "diffusers", "text_encoder.text_model.encoder.layers.0.mlp.fc1.lora_A.weight"),
        ("kohya-flux1-text-encoder-only", "kohya", "lora_te1_text_model_encoder_layers_0_mlp_fc1.alpha"),
        ("public-flux1-peft", "kohya", "lora_unet_single_blocks_37_linear1.lora_down.weight"),
    ],
)
def test_a_published_family_needs_no_base(case, to, key, tmp_path):
    source, out = write_case(case, tmp_path), tmp_path / "out.safetensors"
    convert_lora(source, out, to)
    before, after = formats.read(source), formats.read(out)
    assert key in after.tensors and not adapters.findings(after)
    assert set(adapters.detect(after).families) & set(adapters.detect(before).families)
    out.unlink()


def test_families_whose_names_differ_are_not_guessed_between(tmp_path):
    shapes = lora_shapes({"transformer_blocks.0.attn.to_q": (3072, 3072)}, "diffusers")
    with pytest.raises(WeightlintError, match=r"FLUX\.1.*Qwen-Image.*--base"):
        convert_lora(write_sparse(tmp_path / "in.safetensors", shapes), tmp_path / "out.safetensors", "comfy")


def test_two_adapters_in_one_file_are_not_mixed(tmp_path):
    pair = lora_shapes({"q": (8, 8)}, "peft")
    shapes = {key.replace(".weight", f".{name}.weight"): shape for key, shape in pair.items() for name in ("a", "b")}
    with pytest.raises(WeightlintError, match="several adapters"):
        convert_lora(write_sparse(tmp_path / "in.safetensors", shapes), tmp_path / "out.safetensors", "comfy")


@pytest.mark.parametrize(("to", "key"), [("kohya", "lora_unet_c"), ("diffusers", "transformer.c")])
def test_a_locon_core_is_multiplied_in(to, key, tmp_path):
    down, mid, up = torch.randn(2, 5, 1, 1), torch.randn(2, 2, 3, 3), torch.randn(7, 2, 1, 1)
    factors = {"c.lora_down.weight": down, "c.lora_mid.weight": mid, "c.lora_up.weight": up, "c.alpha": torch.tensor(3)}
    source = write(tmp_path / "in.safetensors", factors)
    convert_lora(source, tmp_path / "out.safetensors", to)
    convolve, picture = torch.nn.functional.conv2d, torch.randn(1, 5, 4, 4)
    ours = convolve(picture, updates_in(tmp_path / "out.safetensors")[key].float())
    torch.testing.assert_close(ours, convolve(convolve(convolve(picture, down), mid), up) * 1.5, atol=1e-4, rtol=0)


def test_factors_and_metadata_are_copied_where_the_tool_holds_alpha(tmp_path):
    tensors, _ = random_lora({"a.b": (6, 4)}, "other", dtype=torch.bfloat16)
    kept = {"ss_network_dim": "2", "modelspec.trigger_phrase": "lantern"}
    convert_lora(
        write(tmp_path / "in.safetensors", tensors, kept | {"sshs_model_hash": "0"}),
        tmp_path / "out.safetensors",
        "comfy",
    )
    with safe_open(tmp_path / "out.safetensors", "pt") as file:
        assert file.metadata() == kept | {"format": "pt"}
        for key in ("a.b.lora_up.weight", "a.b.lora_down.weight"):
            torch.testing.assert_close(file.get_tensor(f"diffusion_model.{key}"), tensors[key], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("case", "to", "words"),
    [
        ("peft-no-config", "kohya", "scale of 1 is assumed"),
        ("diffusers-flux1-embedded-config", "comfy", "converted for FLUX.1"),
        ("peft-custom-model", "comfy", "keep their names"),
    ],
)
def test_what_is_assumed_is_said(case, to, words, tmp_path):
    written = convert_lora(write_case(case, tmp_path), tmp_path / "out.safetensors", to)
    assert any(words in finding.message for finding in written.findings)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("not-gpt2", "is no adapter"),
        ("lycoris-sd3-loha", "LoHa"),
        ("faulty-unpaired", "lack a matrix"),
        ("peft-llama-modules-to-save", "lm_head.weight"),
        ("peft-llama-embedding", "lora_embedding_A"),
        ("public-krea2-kohya", "lora_unet_blocks_0_attn_gate"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(case, words, tmp_path):
    outcome = weightlint("convert", write_case(case, tmp_path), tmp_path / "out.safetensors", "--to", "comfy")
    assert outcome.status == 1 and words in outcome.err
    assert not (tmp_path / "out.safetensors").exists()


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ({"a.b_c": (6, 4), "a_b.c": (6, 4)}, "Two layers"),
        ({"a.b_c": (6, 5)}, "other sizes"),
        ({"x": (6, 4)}, "no such"),
    ],
)
def test_a_base_that_does_not_settle_a_name_is_refused(layers, words, tmp_path):
    source = write_sparse(tmp_path / "in.safetensors", lora_shapes({"a.b_c": (6, 4)}, "kohya"))
    base = write_sparse(tmp_path / "base.safetensors", {f"{name}.weight": shape for name, shape in layers.items()})
    with pytest.raises(WeightlintError, match=f"lora_unet_a_b_c.*{words}"):
        convert_lora(source, tmp_path / "out.safetensors", "diffusers", base)


def test_paths_may_start_at_the_home_folder(tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    write_case("peft-llama-qv", tmp_path / "lora")
    convert_lora("~/lora", "~/out.safetensors", "kohya")
    assert adapters.detect(formats.read(tmp_path / "out.safetensors")).convention == "kohya"


def converted_modules(layers, to, folder, convention="other"):
    """The modules that are written for a LoRA whose keys have these stems."""
    source = write_sparse(folder / "in.safetensors", lora_shapes(layers, convention, rank=1, prefix=""))
    out = convert_lora(source, folder / f"{to}.safetensors", to).path
    return {key.split(".lora_")[0] for key in formats.read(out).tensors if ".lora_" in key}


CLIP_QUERY = "text_model.encoder.layers.0.self_attn.q_proj"
T5_QUERY = "encoder.block.0.layer.0.SelfAttention.q"
LLM_QUERY = "layers.0.self_attn.q_proj"
#: Layers that only this family has.
FAMILY_LAYERS = {
    "wan": {"transformer.blocks.29.attn1.to_q": (1536, 1536), "transformer.blocks.29.ffn.net.2": (1536, 8960)},
    "hunyuan": {"transformer.context_embedder.proj_in": (3072, 4096)},
    "lumina": {"transformer.layers.25.attn.to_k": (768, 2304)},
    "qwen": {"transformer.transformer_blocks.59.img_mod.1": (18432, 3072)},
    "pixart": {"transformer.transformer_blocks.27.attn2.to_q": (1152, 1152)},
    "flux": {"transformer.x_embedder": (3072, 64), "transformer.transformer_blocks.18.attn.to_out.0": (3072, 3072)},
}


# The keys are those of ComfyUI's and sd-scripts' own models and key maps.
@pytest.mark.parametrize(
    ("family", "stem", "shape", "to", "key"),
    [
        ("wan", "transformer.vace_blocks.0.attn1.to_q", (1536, 1536), "comfy", "vace_blocks.0.self_attn.q"),
        ("wan", "transformer.vace_blocks.3.proj_out", (1536, 1536), "kohya", "lora_unet_vace_blocks_3_after_proj"),
        ("wan", "diffusion_model.vace_blocks.0.before_proj", (1536, 1536), "diffusers", "vace_blocks.0.proj_in"),
        ("wan", f"text_encoder.{T5_QUERY}", (4096, 4096), "comfy", f"umt5xxl.transformer.{T5_QUERY}"),
        ("hunyuan", f"text_encoder_2.{CLIP_QUERY}", (768, 768), "comfy", f"clip_l.transformer.{CLIP_QUERY}"),
        ("hunyuan", f"text_encoder.{LLM_QUERY}", (4096, 4096), "comfy", f"llama.transformer.model.{LLM_QUERY}"),
        ("hunyuan", "diffusion_model.time_in.mlp.0", (3072, 256), "comfy", "time_in.in_layer"),
        (
            "hunyuan",
            "diffusion_model.time_in.in_layer",
            (3072, 256),
            "diffusers",
            "time_text_embed.timestep_embedder.linear_1",
        ),
        ("hunyuan", "diffusion_model.txt_in.c_embedder.linear_2", (3072, 3072), "comfy", "txt_in.c_embedder.out_layer"),
        ("lumina", f"text_encoder.{LLM_QUERY}", (2048, 2304), "comfy", f"gemma2_2b.transformer.model.{LLM_QUERY}"),
        ("lumina", f"text_encoder.{LLM_QUERY}", (2048, 2304), "kohya", "lora_te_layers_0_self_attn_q_proj"),
        (
            "qwen",
            f"text_encoder.model.language_model.{LLM_QUERY}",
            (3584, 3584),
            "comfy",
            f"qwen25_7b.transformer.model.{LLM_QUERY}",
        ),
        (
            "pixart",
            "transformer.adaln_single.emb.resolution_embedder.linear_1",
            (384, 256),
            "comfy",
            "csize_embedder.mlp.0",
        ),
        ("flux", f"text_encoder_2.{T5_QUERY}", (4096, 4096), "kohya", "lora_te3_" + T5_QUERY.replace(".", "_")),
    ],
)
def test_a_layer_gets_the_name_that_the_tool_looks_for(family, stem, shape, to, key, tmp_path):
    written = converted_modules(FAMILY_LAYERS[family] | {stem: shape}, to, tmp_path)
    assert key in {name.partition(".")[2] or name for name in written}


@pytest.mark.parametrize(
    ("layers", "to", "words"),
    [
        (FAMILY_LAYERS["wan"] | {"transformer.motion.proj": (8, 8)}, "comfy", "motion.proj.*no such layers"),
        (FAMILY_LAYERS["flux"] | {f"text_encoder_2.{T5_QUERY}": (4096, 4096)}, "diffusers", "not applied"),
        (FAMILY_LAYERS["wan"] | {f"text_encoder.{T5_QUERY}": (4096, 4096)}, "kohya", "not applied"),
        (FAMILY_LAYERS["qwen"] | {"text_encoder.visual.blocks.0.attn.qkv": (8, 8)}, "comfy", "no known layers"),
        ({f"text_encoder.{T5_QUERY}": (4096, 4096)}, "comfy", "which text encoder"),
        ({"transformer.transformer_blocks.0.attn1.to_q": (2240, 2240)}, "comfy", "diffusers' names"),
        ({"transformer.transformer_blocks.18.attn.to_q": (3072, 3072)}, "comfy", "FLUX.1.*Qwen-Image"),
    ],
)
def test_a_layer_that_the_tool_may_ignore_is_refused(layers, to, words, tmp_path):
    with pytest.raises(WeightlintError, match=words):
        converted_modules(layers, to, tmp_path)
    assert not (tmp_path / f"{to}.safetensors").exists()


def trained_adapter(folder, base, **options):
    """Saves a peft adapter whose factors have moved, and gives what merging it adds to the base."""
    model = peft.get_peft_model(copy.deepcopy(base), peft.LoraConfig(**{"r": 2, "lora_alpha": 8} | options))
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data += torch.randn_like(parameter) * 0.1
    model.save_pretrained(folder)
    merged = model.merge_and_unload().state_dict()
    changes = {key.removesuffix(".weight"): merged[key] - old for key, old in base.state_dict().items()}
    return {name: change for name, change in changes.items() if change.any()}


def two_layers():
    return torch.nn.ModuleDict({"a": torch.nn.Linear(8, 8), "b": torch.nn.Linear(8, 6)})


@pytest.mark.parametrize("init", [True, "gaussian", "orthogonal", "mica", "nora", "pissa", "pissa_niter_2", "olora"])
def test_an_adapter_is_converted_and_measured_only_if_its_factors_are_its_update(init, tmp_path):
    added = trained_adapter(tmp_path / "adapter", two_layers(), target_modules=["a"], init_lora_weights=init)
    down, up = (tensor for _, tensor in sorted(load_file(tmp_path / "adapter/adapter_model.safetensors").items()))
    is_plain = torch.allclose(added["a"], 4 * up @ down, atol=1e-5)

    assert weightlint("convert", tmp_path / "adapter", tmp_path / "copy.safetensors").status == 0
    for source in tmp_path / "adapter", tmp_path / "copy.safetensors":
        out = tmp_path / f"{source.stem}-comfy.safetensors"
        outcome = weightlint("convert", source, out, "--to", "comfy")
        (effect,) = effects(formats.read(source))
        if is_plain:
            assert_same(updates_in(out), prefixed("diffusion_model.", added))
            assert effect.norm == pytest.approx(added["a"].norm().item(), rel=1e-4)
        else:
            assert outcome.status == 1 and "rewrites the base" in outcome.err and not out.exists()
            assert effect.norm is None and "rewrites the base" in effect.unread
            assert "rewrites the base" in weightlint("inspect", source).out


@pytest.mark.parametrize("rules", [[], ["strip:base_model.model."], ["rename:base_model.model.b=base_model.model.c"]])
def test_a_copy_made_with_rules_keeps_each_modules_scale(rules, tmp_path):
    options = {"target_modules": ["a", "b"], "alpha_pattern": {"b": 3}, "rank_pattern": {"b": 5}, "use_rslora": True}
    added = trained_adapter(tmp_path / "adapter", two_layers(), **options)
    copied = convert(tmp_path / "adapter", tmp_path / "copy.safetensors", rules).path
    out = convert(copied, tmp_path / "out.safetensors", to="comfy").path
    ours = {name.replace("model.c", "model.b"): update for name, update in updates_in(out).items()}
    assert_same(ours, prefixed("diffusion_model.", added))


def test_rules_that_give_a_tools_names_give_it_the_scale_too(tmp_path):
    options = {"target_modules": ["to_q", "proj_out"], "alpha_pattern": {"^proj_out": 3}, "use_rslora": True}
    model = flux()
    added = trained_adapter(tmp_path / "adapter", model, **options)

    comfy = convert(tmp_path / "adapter", tmp_path / "c.safetensors", ["rename:base_model.model=diffusion_model"])
    assert_same(updates_in(comfy.path), prefixed("diffusion_model.", added))

    renamed = convert(tmp_path / "adapter", tmp_path / "d.safetensors", ["rename:base_model.model=transformer"])
    diffusers.FluxPipeline(*[None] * 6, transformer=model).load_lora_weights(renamed.path)
    assert_same(loaded_updates(model), added)


def test_an_alpha_that_the_config_does_not_show_is_not_taken_for_the_rank(tmp_path):
    trained_adapter(tmp_path / "adapter", two_layers(), target_modules=["a"], alpha_pattern={"(a)+": 3})
    with pytest.raises(WeightlintError, match="does not show their alpha"):
        convert_lora(tmp_path / "adapter", tmp_path / "out.safetensors", "comfy")
