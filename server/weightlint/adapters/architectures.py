"""The layers of the image and video models, with their sizes, under diffusers' names and the original ones.

One table tells which bases an adapter's shapes allow, undoes underscore names, and translates between the namings.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Literal, NamedTuple

#: A size that differs among a family's models, as the input of an inpainting model does.
ANY = None
Size = int | None
Naming = Literal["diffusers", "original"]


class Layer(NamedTuple):
    """One layer of the original model."""

    #: diffusers' layers, parted by spaces. Several are fused in the original, their rows in this order.
    diffusers: str
    original: str
    #: Of each of diffusers' layers.
    out_size: Size | tuple[int, ...]
    in_size: Size
    kernel: tuple[int, ...] = ()
    #: Where the rows are one shift and one scale, diffusers has those halves in the other order.
    swapped: bool = False

    @property
    def parts(self) -> dict[str, Size]:
        """The rows of each of diffusers' layers."""
        names = self.diffusers.split()
        if isinstance(self.out_size, tuple):
            return dict(zip(names, self.out_size, strict=True))
        return dict.fromkeys(names, self.out_size)


Layers = Iterator[Layer]


def _under(diffusers: str, original: str, layers: Iterable[Layer]) -> Layers:
    for names, name, *sizes in layers:
        yield Layer(f"{diffusers}.{names.replace(' ', f' {diffusers}.')}", f"{original}.{name}", *sizes)  # type: ignore[arg-type]


def _stack(diffusers: str, original: str, blocks: int, *layers: Layer) -> Layers:
    for block in range(blocks):
        yield from _under(f"{diffusers}.{block}", f"{original}.{block}", layers)


def _same(names: str, out_size: Size, in_size: Size, kernel: tuple[int, ...] = ()) -> list[Layer]:
    return [Layer(name, name, out_size, in_size, kernel) for name in names.split()]


def _embedder(diffusers: str, original: str, width: int, in_size: Size, ends: str = "0 2") -> Layers:
    first, second = ends.split()
    yield Layer(f"{diffusers}.linear_1", f"{original}.{first}", width, in_size)
    yield Layer(f"{diffusers}.linear_2", f"{original}.{second}", width, width)


def _final_layer(width: int, out_size: Size) -> Layers:
    yield Layer("norm_out.linear", "final_layer.adaLN_modulation.1", 2 * width, width, swapped=True)
    yield Layer("proj_out", "final_layer.linear", out_size, width)


_QKV = "attn.to_q attn.to_k attn.to_v"
_ADDED_QKV = "attn.add_q_proj attn.add_k_proj attn.add_v_proj"
_IN_OUT = "in_layer out_layer"
_1X1, _3X3 = (1, 1), (3, 3)


def _cross_attention_block(width: int, context: int, inner: int) -> list[Layer]:
    return [
        *_same("attn1.to_q attn1.to_k attn1.to_v attn1.to_out.0 attn2.to_q attn2.to_out.0", width, width),
        *_same("attn2.to_k attn2.to_v", width, context),
        *_same("ff.net.0.proj", inner, width),
        *_same("ff.net.2", width, 4 * width),
    ]


def _unet(levels: list[tuple[int, int]], context: int, projection: tuple[int, ...], middle: int) -> Layers:
    """`levels` gives each resolution's width and the depth of its transformers."""

    def resnet(diffusers: str, original: str, width: int, in_size: int) -> Layers:
        layers = [
            Layer("conv1", "in_layers.2", width, in_size, _3X3),
            Layer("time_emb_proj", "emb_layers.1", width, 1280),
            Layer("conv2", "out_layers.3", width, width, _3X3),
            Layer("conv_shortcut", "skip_connection", width, in_size, _1X1),
        ]
        return _under(diffusers, original, layers if in_size != width else layers[:3])

    def attention(diffusers: str, original: str, width: int, depth: int) -> Layers:
        block = _cross_attention_block(width, context, 8 * width)
        yield from _stack(f"{diffusers}.transformer_blocks", f"{original}.transformer_blocks", depth, *block)
        yield from _under(diffusers, original, _same("proj_in proj_out", width, width, projection) if depth else [])

    yield Layer("conv_in", "input_blocks.0.0", 320, ANY, _3X3)
    yield from _embedder("time_embedding", "time_embed", 1280, 320)
    skips = [320]
    for level, (width, depth) in enumerate(levels):
        for step in range(2):
            yield from resnet(f"down_blocks.{level}.resnets.{step}", f"input_blocks.{len(skips)}.0", width, skips[-1])
            yield from attention(f"down_blocks.{level}.attentions.{step}", f"input_blocks.{len(skips)}.1", width, depth)
            skips.append(width)
        if level + 1 < len(levels):
            yield Layer(
                f"down_blocks.{level}.downsamplers.0.conv", f"input_blocks.{len(skips)}.0.op", width, width, _3X3
            )
            skips.append(width)
    yield from resnet("mid_block.resnets.0", "middle_block.0", 1280, 1280)
    yield from attention("mid_block.attentions.0", "middle_block.1", 1280, middle)
    yield from resnet("mid_block.resnets.1", "middle_block.2", 1280, 1280)
    previous = 1280
    for level, (width, depth) in enumerate(reversed(levels)):
        for step in range(3):
            block = f"output_blocks.{3 * level + step}"
            yield from resnet(f"up_blocks.{level}.resnets.{step}", f"{block}.0", width, previous + skips.pop())
            yield from attention(f"up_blocks.{level}.attentions.{step}", f"{block}.1", width, depth)
            previous = width
        if skips:
            yield Layer(f"up_blocks.{level}.upsamplers.0.conv", f"{block}.{2 if depth else 1}.conv", width, width, _3X3)
    yield Layer("conv_out", "out.2", 4, 320, _3X3)


def _sd(context: int, projection: tuple[int, ...]) -> Layers:
    return _unet([(320, 1), (640, 1), (1280, 1), (1280, 0)], context, projection, middle=1)


def _sdxl() -> Layers:
    yield from _unet([(320, 0), (640, 2), (1280, 10)], 2048, (), middle=10)
    yield from _embedder("add_embedding", "label_emb.0", 1280, 2816)


def _sd3(width: int, blocks: int, dual: int = 0) -> Layers:
    for block in range(blocks):
        last = block == blocks - 1
        layers = [
            Layer("norm1.linear", "x_block.adaLN_modulation.1", (9 if block < dual else 6) * width, width),
            Layer(_QKV, "x_block.attn.qkv", width, width),
            Layer("attn.to_out.0", "x_block.attn.proj", width, width),
            Layer("ff.net.0.proj", "x_block.mlp.fc1", 4 * width, width),
            Layer("ff.net.2", "x_block.mlp.fc2", width, 4 * width),
            Layer(
                "norm1_context.linear", "context_block.adaLN_modulation.1", (2 if last else 6) * width, width, (), True
            ),
            Layer(_ADDED_QKV, "context_block.attn.qkv", width, width),
        ]
        if not last:
            layers += [
                Layer("attn.to_add_out", "context_block.attn.proj", width, width),
                Layer("ff_context.net.0.proj", "context_block.mlp.fc1", 4 * width, width),
                Layer("ff_context.net.2", "context_block.mlp.fc2", width, 4 * width),
            ]
        if block < dual:
            layers += [
                Layer("attn2.to_q attn2.to_k attn2.to_v", "x_block.attn2.qkv", width, width),
                Layer("attn2.to_out.0", "x_block.attn2.proj", width, width),
            ]
        yield from _under(f"transformer_blocks.{block}", f"joint_blocks.{block}", layers)
    yield Layer("pos_embed.proj", "x_embedder.proj", width, 16, (2, 2))
    yield from _same("context_embedder", width, 4096)
    yield from _embedder("time_text_embed.timestep_embedder", "t_embedder.mlp", width, 256)
    yield from _embedder("time_text_embed.text_embedder", "y_embedder.mlp", width, 2048)
    yield from _final_layer(width, 64)


def _joint_attention(width: int, dot: str = ".") -> Layers:
    yield Layer(_QKV, f"img_attn{dot}qkv", width, width)
    yield Layer("attn.to_out.0", f"img_attn{dot}proj", width, width)
    yield Layer(_ADDED_QKV, f"txt_attn{dot}qkv", width, width)
    yield Layer("attn.to_add_out", f"txt_attn{dot}proj", width, width)


def _two_streams(doubles: int, singles: int, dot: str, linear: str, mlp_in: str, mlp_out: str) -> Layers:
    """FLUX.1's blocks, which HunyuanVideo has too, with other words in the original names."""
    yield from _stack(
        *("transformer_blocks", "double_blocks", doubles),
        *_joint_attention(3072, dot),
        Layer("norm1.linear", f"img_mod.{linear}", 18432, 3072),
        Layer("ff.net.0.proj", f"img_mlp.{mlp_in}", 12288, 3072),
        Layer("ff.net.2", f"img_mlp.{mlp_out}", 3072, 12288),
        Layer("norm1_context.linear", f"txt_mod.{linear}", 18432, 3072),
        Layer("ff_context.net.0.proj", f"txt_mlp.{mlp_in}", 12288, 3072),
        Layer("ff_context.net.2", f"txt_mlp.{mlp_out}", 3072, 12288),
    )
    yield from _stack(
        *("single_transformer_blocks", "single_blocks", singles),
        Layer(f"{_QKV} proj_mlp", "linear1", (3072, 3072, 3072, 12288), 3072),
        Layer("proj_out", "linear2", 3072, 15360),
        Layer("norm.linear", f"modulation.{linear}", 9216, 3072),
    )
    yield from _embedder("time_text_embed.text_embedder", "vector_in", 3072, 768, _IN_OUT)
    yield from _final_layer(3072, 64)


def _flux1() -> Layers:
    yield from _two_streams(19, 38, ".", "lin", "0", "2")
    yield Layer("x_embedder", "img_in", 3072, ANY)
    yield Layer("context_embedder", "txt_in", 3072, 4096)
    yield from _embedder("time_text_embed.timestep_embedder", "time_in", 3072, 256, _IN_OUT)
    yield from _embedder("time_text_embed.guidance_embedder", "guidance_in", 3072, 256, _IN_OUT)


def _hunyuan_video() -> Layers:
    yield from _two_streams(20, 40, "_", "linear", "fc1", "fc2")
    yield from _stack(
        *("context_embedder.token_refiner.refiner_blocks", "txt_in.individual_token_refiner.blocks", 2),
        Layer(_QKV, "self_attn_qkv", 3072, 3072),
        Layer("attn.to_out.0", "self_attn_proj", 3072, 3072),
        Layer("ff.net.0.proj", "mlp.fc1", 12288, 3072),
        Layer("ff.net.2", "mlp.fc2", 3072, 12288),
        Layer("norm_out.linear", "adaLN_modulation.1", 6144, 3072),
    )
    yield Layer("x_embedder.proj", "img_in.proj", 3072, ANY, (1, 2, 2))
    yield Layer("context_embedder.proj_in", "txt_in.input_embedder", 3072, 4096)
    yield from _embedder("context_embedder.time_text_embed.timestep_embedder", "txt_in.t_embedder.mlp", 3072, 256)
    yield from _embedder(
        "context_embedder.time_text_embed.text_embedder", "txt_in.c_embedder", 3072, 4096, "linear_1 linear_2"
    )
    yield from _embedder("time_text_embed.timestep_embedder", "time_in.mlp", 3072, 256)
    yield from _embedder("time_text_embed.guidance_embedder", "guidance_in.mlp", 3072, 256)


def _flux2(width: int, doubles: int, singles: int, context: int) -> Layers:
    yield from _stack(
        *("transformer_blocks", "double_blocks", doubles),
        *_joint_attention(width),
        Layer("ff.linear_in", "img_mlp.0", 6 * width, width),
        Layer("ff.linear_out", "img_mlp.2", width, 3 * width),
        Layer("ff_context.linear_in", "txt_mlp.0", 6 * width, width),
        Layer("ff_context.linear_out", "txt_mlp.2", width, 3 * width),
    )
    yield from _stack(
        *("single_transformer_blocks", "single_blocks", singles),
        Layer("attn.to_qkv_mlp_proj", "linear1", 9 * width, width),
        Layer("attn.to_out", "linear2", width, 4 * width),
    )
    for stream, times in (
        ("double_stream_modulation_img", 6),
        ("double_stream_modulation_txt", 6),
        ("single_stream_modulation", 3),
    ):
        yield Layer(f"{stream}.linear", f"{stream}.lin", times * width, width)
    yield Layer("x_embedder", "img_in", width, 128)
    yield Layer("context_embedder", "txt_in", width, context)
    yield from _embedder("time_guidance_embed.timestep_embedder", "time_in", width, 256, _IN_OUT)
    yield from _embedder("time_guidance_embed.guidance_embedder", "guidance_in", width, 256, _IN_OUT)
    yield from _final_layer(width, 128)


def _qwen_image() -> Layers:
    yield from _stack(
        *("transformer_blocks", "transformer_blocks", 60),
        *_same(f"{_QKV} attn.to_out.0 {_ADDED_QKV} attn.to_add_out", 3072, 3072),
        *_same("img_mod.1 txt_mod.1", 18432, 3072),
        *_same("img_mlp.net.0.proj txt_mlp.net.0.proj", 12288, 3072),
        *_same("img_mlp.net.2 txt_mlp.net.2", 3072, 12288),
    )
    yield from _same("img_in", 3072, 64) + _same("txt_in", 3072, 3584)
    yield from _same("norm_out.linear", 6144, 3072) + _same("proj_out", 64, 3072)
    yield from _embedder(
        "time_text_embed.timestep_embedder", "time_text_embed.timestep_embedder", 3072, 256, "linear_1 linear_2"
    )


def _next_dit(blocks: int, modulation: Layer, *layers: Layer) -> Layers:
    yield from _stack("layers", "layers", blocks, *layers, modulation)
    yield from _stack("noise_refiner", "noise_refiner", 2, *layers, modulation)
    yield from _stack("context_refiner", "context_refiner", 2, *layers)


def _z_image() -> Layers:
    yield from _next_dit(
        30,
        *_same("adaLN_modulation.0", 15360, 256),
        Layer("attention.to_q attention.to_k attention.to_v", "attention.qkv", 3840, 3840),
        Layer("attention.to_out.0", "attention.out", 3840, 3840),
        *_same("feed_forward.w1 feed_forward.w3", 10240, 3840),
        *_same("feed_forward.w2", 3840, 10240),
    )
    yield Layer("all_x_embedder.2-1", "x_embedder", 3840, 64)
    yield Layer("all_final_layer.2-1.linear", "final_layer.linear", 64, 3840)
    yield Layer("all_final_layer.2-1.adaLN_modulation.1", "final_layer.adaLN_modulation.1", 3840, 256)
    yield from _same("t_embedder.mlp.0", 1024, 256) + _same("t_embedder.mlp.2", 256, 1024)
    yield from _same("cap_embedder.1", 3840, 2560)


def _lumina2() -> Layers:
    yield from _next_dit(
        26,
        Layer("norm1.linear", "adaLN_modulation.1", 9216, 1024),
        Layer(_QKV, "attention.qkv", (2304, 768, 768), 2304),
        Layer("attn.to_out.0", "attention.out", 2304, 2304),
        Layer("feed_forward.linear_1", "feed_forward.w1", 9216, 2304),
        Layer("feed_forward.linear_2", "feed_forward.w2", 2304, 9216),
        Layer("feed_forward.linear_3", "feed_forward.w3", 9216, 2304),
    )
    yield from _same("x_embedder", 2304, 64)
    yield from _embedder("time_caption_embed.timestep_embedder", "t_embedder.mlp", 1024, 256)
    yield Layer("time_caption_embed.caption_embedder.1", "cap_embedder.1", 2304, 2304)
    yield Layer("norm_out.linear_1", "final_layer.adaLN_modulation.1", 2304, 1024)
    yield Layer("norm_out.linear_2", "final_layer.linear", 64, 2304)


def _wan(width: int, blocks: int, inner: int) -> Layers:
    ends = {"to_q": "q", "to_k": "k", "to_v": "v", "to_out.0": "o"}
    yield from _stack(
        *("blocks", "blocks", blocks),
        *(Layer(f"attn1.{ours}", f"self_attn.{theirs}", width, width) for ours, theirs in ends.items()),
        *(Layer(f"attn2.{ours}", f"cross_attn.{theirs}", width, width) for ours, theirs in ends.items()),
        Layer("attn2.add_k_proj", "cross_attn.k_img", width, width),
        Layer("attn2.add_v_proj", "cross_attn.v_img", width, width),
        Layer("ffn.net.0.proj", "ffn.0", inner, width),
        Layer("ffn.net.2", "ffn.2", width, inner),
    )
    yield from _same("patch_embedding", width, ANY, (1, 2, 2))
    yield from _embedder("condition_embedder.time_embedder", "time_embedding", width, 256)
    yield from _embedder("condition_embedder.text_embedder", "text_embedding", width, 4096)
    yield Layer("condition_embedder.time_proj", "time_projection.1", 6 * width, width)
    yield Layer("condition_embedder.image_embedder.ff.net.0.proj", "img_emb.proj.1", 1280, 1280)
    yield Layer("condition_embedder.image_embedder.ff.net.2", "img_emb.proj.3", width, 1280)
    yield Layer("proj_out", "head.head", 192 if width == 3072 else 64, width)


def _ltx_video(width: int, blocks: int) -> Layers:
    yield from _stack(
        "transformer_blocks", "transformer_blocks", blocks, *_cross_attention_block(width, width, 4 * width)
    )
    yield Layer("proj_in", "patchify_proj", width, 128)
    yield Layer("time_embed.linear", "adaln_single.linear", 6 * width, width)
    yield from _embedder(
        "time_embed.emb.timestep_embedder", "adaln_single.emb.timestep_embedder", width, 256, "linear_1 linear_2"
    )
    yield from _embedder("caption_projection", "caption_projection", width, 4096, "linear_1 linear_2")
    yield from _same("proj_out", 128, width)


def _pixart() -> Layers:
    yield from _stack(
        *("transformer_blocks", "blocks", 28),
        Layer("attn1.to_q attn1.to_k attn1.to_v", "attn.qkv", 1152, 1152),
        Layer("attn1.to_out.0", "attn.proj", 1152, 1152),
        Layer("attn2.to_q", "cross_attn.q_linear", 1152, 1152),
        Layer("attn2.to_k attn2.to_v", "cross_attn.kv_linear", 1152, 1152),
        Layer("attn2.to_out.0", "cross_attn.proj", 1152, 1152),
        Layer("ff.net.0.proj", "mlp.fc1", 4608, 1152),
        Layer("ff.net.2", "mlp.fc2", 1152, 4608),
    )
    yield Layer("pos_embed.proj", "x_embedder.proj", 1152, 4, (2, 2))
    yield Layer("adaln_single.linear", "t_block.1", 6912, 1152)
    yield from _embedder("adaln_single.emb.timestep_embedder", "t_embedder.mlp", 1152, 256)
    yield from _embedder("caption_projection", "y_embedder.y_proj", 1152, 4096, "fc1 fc2")
    yield Layer("proj_out", "final_layer.linear", 32, 1152)


def _clip(width: int, blocks: int) -> Layers:
    return _stack(
        *("text_model.encoder.layers", "text_model.encoder.layers", blocks),
        *_same("self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.out_proj", width, width),
        *_same("mlp.fc1", 4 * width, width),
        *_same("mlp.fc2", width, 4 * width),
    )


def _t5_xxl() -> Layers:
    return _stack(
        *("encoder.block", "encoder.block", 24),
        *_same(" ".join(f"layer.0.SelfAttention.{end}" for end in "qkvo"), 4096, 4096),
        *_same("layer.1.DenseReluDense.wi_0 layer.1.DenseReluDense.wi_1", 10240, 4096),
        *_same("layer.1.DenseReluDense.wo", 4096, 10240),
    )


class Architecture(NamedTuple):
    title: str
    #: Every family that has this model.
    families: tuple[str, ...]
    layers: Callable[[], Layers]
    #: The names that kohya's trainers and ComfyUI have for its layers in an adapter.
    kohya: Naming = "original"
    comfy: Naming = "original"


DENOISERS = (
    Architecture("Stable Diffusion 1", ("sd1",), partial(_sd, 768, _1X1), kohya="diffusers"),
    Architecture("Stable Diffusion 2", ("sd2",), partial(_sd, 1024, ()), kohya="diffusers"),
    Architecture("SDXL", ("sdxl",), _sdxl),
    Architecture("SD3 Medium", ("sd3",), partial(_sd3, 1536, 24)),
    Architecture("SD3.5 Medium", ("sd3",), partial(_sd3, 1536, 24, dual=13)),
    Architecture("SD3.5 Large", ("sd3",), partial(_sd3, 2432, 38)),
    Architecture("FLUX.1", ("flux1",), _flux1),
    Architecture("FLUX.2 klein 4B", ("flux2",), partial(_flux2, 3072, 5, 20, 7680)),
    Architecture("FLUX.2 klein 9B", ("flux2",), partial(_flux2, 4096, 8, 24, 12288)),
    Architecture("FLUX.2 dev", ("flux2",), partial(_flux2, 6144, 8, 48, 15360)),
    Architecture("HunyuanVideo", ("hunyuan-video",), _hunyuan_video),
    Architecture("Qwen-Image", ("qwen-image",), _qwen_image),
    Architecture("Z-Image", ("z-image",), _z_image, kohya="diffusers", comfy="diffusers"),
    Architecture("Lumina-Image 2.0", ("lumina2",), _lumina2),
    Architecture("Wan 1.3B", ("wan",), partial(_wan, 1536, 30, 8960)),
    Architecture("Wan 5B", ("wan",), partial(_wan, 3072, 30, 14336)),
    Architecture("Wan 14B", ("wan",), partial(_wan, 5120, 40, 13824)),
    Architecture("LTX-Video 2B", ("ltx-video",), partial(_ltx_video, 2048, 28)),
    Architecture("LTX-Video 13B", ("ltx-video",), partial(_ltx_video, 4096, 48)),
    Architecture("PixArt", ("pixart",), _pixart),
)
CLIPS = (
    Architecture("CLIP-L", ("flux1", "hunyuan-video", "sd1", "sd3", "sdxl"), partial(_clip, 768, 12)),
    Architecture("CLIP-H", ("sd2",), partial(_clip, 1024, 24)),
    Architecture("CLIP-G", ("sd3", "sdxl"), partial(_clip, 1280, 32)),
)
T5_XXL = Architecture("T5-XXL", ("flux1", "ltx-video", "pixart", "sd3"), _t5_xxl)
