"""Image adapters against a diffusers folder or a single file, at the published sizes."""

import json

import pytest

import weightlint
from support.adapters import base_layers, lora_shapes, write_case, write_sparse

CLIP_L, CLIP_G = "CLIP ViT-L text encoder", "OpenCLIP bigG text encoder"
SD15, SD21, SDXL = "Stable Diffusion 1.5 UNet", "Stable Diffusion 2.1 UNet", "SDXL UNet"


def state(prefix, model, names="transformers"):
    return {f"{prefix}{name}.weight": ("U8", shape) for name, shape in base_layers(model, names).items()}


def open_clip(prefix, width, blocks):
    shapes = {"attn.in_proj_weight": (3, 1), "attn.out_proj.weight": (1, 1)}
    shapes |= {"mlp.c_fc.weight": (4, 1), "mlp.c_proj.weight": (1, 4)}
    return {
        f"{prefix}transformer.resblocks.{block}.{name}": (rows * width, columns * width)
        for block in range(blocks)
        for name, (rows, columns) in shapes.items()
    }


def single_file(folder, model, *more):
    tensors = state("model.diffusion_model.", model, "original")
    return write_sparse(folder / "base.safetensors", tensors | {key: one for part in more for key, one in part.items()})


def pipeline(folder, **parts):
    for part, model in parts.items():
        names = "transformers" if part.startswith("text") else "diffusers"
        write_sparse(folder / "base" / part / "model.safetensors", state("", model, names))
        (folder / "base" / part / "config.json").write_text("{}")
    (folder / "base" / "model_index.json").write_text(json.dumps({part: ["diffusers", "Model"] for part in parts}))
    return folder / "base"


BASES = {
    "sd15-file": lambda at: single_file(at, SD15, state("cond_stage_model.transformer.", CLIP_L)),
    "sd15-folder": lambda at: pipeline(at, unet=SD15, text_encoder=CLIP_L),
    "sd15-unet": lambda at: pipeline(at, unet=SD15) / "unet",
    "sd21-file": lambda at: single_file(at, SD21, open_clip("cond_stage_model.model.", 1024, 24)),
    "sd21-folder": lambda at: pipeline(at, unet=SD21),
    "sdxl-file": lambda at: single_file(
        at,
        SDXL,
        state("conditioner.embedders.0.transformer.", CLIP_L),
        open_clip("conditioner.embedders.1.model.", 1280, 32),
    ),
    "sdxl-folder": lambda at: pipeline(at, unet=SDXL, text_encoder=CLIP_L, text_encoder_2=CLIP_G),
    "flux-file": lambda at: write_sparse(at / "base.safetensors", state("", "FLUX.1 dev", "original")),
    "flux-folder": lambda at: pipeline(
        at, transformer="FLUX.1 dev", text_encoder=CLIP_L, text_encoder_2="T5-XXL encoder"
    ),
    "klein-file": lambda at: single_file(at, "FLUX.2 klein 4B"),
    "wan-folder": lambda at: pipeline(at, transformer="Wan 14B"),
    "z-image-file": lambda at: single_file(at, "Z-Image"),
}


@pytest.mark.parametrize(
    ("case", "base"),
    [
        ("kohya-sd15", "sd15-file"),
        ("kohya-sd15-locon-mid", "sd15-folder"),
        ("kohya-sd15-loha-tucker", "sd15-file"),
        ("kohya-sd15-ia3", "sd15-folder"),
        ("diffusers-attn-sd15", "sd15-unet"),
        ("diffusers-sd15-legacy", "sd15-file"),
        ("peft-sd15-loha", "sd15-unet"),
        ("peft-sd21", "sd21-folder"),
        ("peft-sd21", "sd21-file"),
        ("kohya-sd21", "sd21-file"),
        ("kohya-sdxl-lokr", "sdxl-folder"),
        ("kohya-sdxl-lokr", "sdxl-file"),
        ("kohya-sdxl-oft", "sdxl-folder"),
        ("diffusers-sdxl-dora", "sdxl-file"),
        ("public-flux1-kohya-clip", "flux-folder"),
        ("public-flux1-onetrainer-dora", "flux-folder"),
        ("public-flux1-diffusers", "flux-file"),
        ("xlabs-flux1", "flux-folder"),
        ("kohya-wan", "wan-folder"),
        ("kohya-z-image", "z-image-file"),
    ],
)
def test_an_adapter_fits_its_base_in_either_naming(case, base, tmp_path):
    report = weightlint.fit(write_case(case, tmp_path / "adapter"), BASES[base](tmp_path))
    assert report.fits and report.matched, report.findings


@pytest.mark.parametrize(
    ("case", "base", "code", "words"),
    [
        ("kohya-sd15", "sd21-file", "shape-mismatch", "its shapes are those of SD 1"),
        ("kohya-sd15", "sd15-unet", "key-mismatch", "a text encoder that this base lacks"),
        ("kohya-sdxl-self-attention", "sd15-file", "shape-mismatch", "those of SDXL"),
        ("kohya-sd15", "flux-file", "key-mismatch", "none of the 264 modules"),
        ("kohya-klein4", "flux-folder", "shape-mismatch", "those of FLUX.2"),
        ("public-flux1-diffusers", "klein-file", "key-mismatch", "no place in the base"),
    ],
)
def test_a_misfit_names_the_family_that_it_is_for(case, base, code, words, tmp_path):
    report = weightlint.fit(write_case(case, tmp_path / "adapter"), BASES[base](tmp_path))
    assert not report.fits and not report.missing
    assert any(finding.code == code and words in finding.message for finding in report.findings), report.findings


def test_a_wrong_size_is_reported_for_the_factor_that_has_it(tmp_path):
    shapes = lora_shapes({"mid_block.attentions.0.transformer_blocks.0.attn2.to_k": (1280, 768)}, "kohya")
    report = weightlint.fit(write_sparse(tmp_path / "a.safetensors", shapes), BASES["sd21-file"](tmp_path))
    [wrong] = report.shape_mismatches
    assert (wrong.name, wrong.source, wrong.target, report.matched) == (next(iter(shapes)), (2, 768), (2, 1024), 1)
