"""The diffusion transformers, and the text encoders."""

from weightlint.adapters.architectures.layers import (
    ANY,
    Layer,
    Layers,
    Size,
    cross_attention_block,
    embedder,
    same,
    stack,
    under,
)

_QKV = "attn.to_q attn.to_k attn.to_v"
_ADDED_QKV = "attn.add_q_proj attn.add_k_proj attn.add_v_proj"
_IN_OUT = "in_layer out_layer"


def _final_layer(width: int, out_size: Size) -> Layers:
    yield Layer("norm_out.linear", "final_layer.adaLN_modulation.1", 2 * width, width, swapped=True)
    yield Layer("proj_out", "final_layer.linear", out_size, width)


def sd3(width: int, blocks: int, dual: int = 0) -> Layers:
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
        yield from under(f"transformer_blocks.{block}", f"joint_blocks.{block}", layers)
    yield Layer("pos_embed.proj", "x_embedder.proj", width, 16, (2, 2))
    yield from same("context_embedder", width, 4096)
    yield from embedder("time_text_embed.timestep_embedder", "t_embedder.mlp", width, 256)
    yield from embedder("time_text_embed.text_embedder", "y_embedder.mlp", width, 2048)
    yield from _final_layer(width, 64)


def _joint_attention(width: int, dot: str = ".") -> Layers:
    yield Layer(_QKV, f"img_attn{dot}qkv", width, width)
    yield Layer("attn.to_out.0", f"img_attn{dot}proj", width, width)
    yield Layer(_ADDED_QKV, f"txt_attn{dot}qkv", width, width)
    yield Layer("attn.to_add_out", f"txt_attn{dot}proj", width, width)


def _two_streams(doubles: int, singles: int, dot: str, linear: str, mlp_in: str, mlp_out: str) -> Layers:
    """FLUX.1's blocks, which HunyuanVideo has too, with other words in the original names."""
    yield from stack(
        *("transformer_blocks", "double_blocks", doubles),
        *_joint_attention(3072, dot),
        Layer("norm1.linear", f"img_mod.{linear}", 18432, 3072),
        Layer("ff.net.0.proj", f"img_mlp.{mlp_in}", 12288, 3072),
        Layer("ff.net.2", f"img_mlp.{mlp_out}", 3072, 12288),
        Layer("norm1_context.linear", f"txt_mod.{linear}", 18432, 3072),
        Layer("ff_context.net.0.proj", f"txt_mlp.{mlp_in}", 12288, 3072),
        Layer("ff_context.net.2", f"txt_mlp.{mlp_out}", 3072, 12288),
    )
    yield from stack(
        *("single_transformer_blocks", "single_blocks", singles),
        Layer(f"{_QKV} proj_mlp", "linear1", (3072, 3072, 3072, 12288), 3072),
        Layer("proj_out", "linear2", 3072, 15360),
        Layer("norm.linear", f"modulation.{linear}", 9216, 3072),
    )
    yield from embedder("time_text_embed.text_embedder", "vector_in", 3072, 768, _IN_OUT)
    yield from _final_layer(3072, 64)


def flux1() -> Layers:
    yield from _two_streams(19, 38, ".", "lin", "0", "2")
    yield Layer("x_embedder", "img_in", 3072, ANY)
    yield Layer("context_embedder", "txt_in", 3072, 4096)
    yield from embedder("time_text_embed.timestep_embedder", "time_in", 3072, 256, _IN_OUT)
    yield from embedder("time_text_embed.guidance_embedder", "guidance_in", 3072, 256, _IN_OUT)


def hunyuan_video() -> Layers:
    yield from _two_streams(20, 40, "_", "linear", "fc1", "fc2")
    yield from stack(
        *("context_embedder.token_refiner.refiner_blocks", "txt_in.individual_token_refiner.blocks", 2),
        Layer(_QKV, "self_attn_qkv", 3072, 3072),
        Layer("attn.to_out.0", "self_attn_proj", 3072, 3072),
        Layer("ff.net.0.proj", "mlp.fc1", 12288, 3072),
        Layer("ff.net.2", "mlp.fc2", 3072, 12288),
        Layer("norm_out.linear", "adaLN_modulation.1", 6144, 3072),
    )
    yield Layer("x_embedder.proj", "img_in.proj", 3072, ANY, (1, 2, 2))
    yield Layer("context_embedder.proj_in", "txt_in.input_embedder", 3072, 4096)
    for diffusers, original, in_size, ends in (
        ("context_embedder.time_text_embed.timestep_embedder", "txt_in.t_embedder", 256, "mlp.0 mlp.2"),
        ("context_embedder.time_text_embed.text_embedder", "txt_in.c_embedder", 4096, "linear_1 linear_2"),
        ("time_text_embed.timestep_embedder", "time_in", 256, "mlp.0 mlp.2"),
        ("time_text_embed.guidance_embedder", "guidance_in", 256, "mlp.0 mlp.2"),
    ):
        first, second = embedder(diffusers, original, 3072, in_size, ends)
        yield first._replace(comfy=f"{original}.in_layer")
        yield second._replace(comfy=f"{original}.out_layer")


def flux2(width: int, doubles: int, singles: int, context: int) -> Layers:
    yield from stack(
        *("transformer_blocks", "double_blocks", doubles),
        *_joint_attention(width),
        Layer("ff.linear_in", "img_mlp.0", 6 * width, width),
        Layer("ff.linear_out", "img_mlp.2", width, 3 * width),
        Layer("ff_context.linear_in", "txt_mlp.0", 6 * width, width),
        Layer("ff_context.linear_out", "txt_mlp.2", width, 3 * width),
    )
    yield from stack(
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
    yield from embedder("time_guidance_embed.timestep_embedder", "time_in", width, 256, _IN_OUT)
    yield from embedder("time_guidance_embed.guidance_embedder", "guidance_in", width, 256, _IN_OUT)
    yield from _final_layer(width, 128)


def qwen_image() -> Layers:
    yield from stack(
        *("transformer_blocks", "transformer_blocks", 60),
        *same(f"{_QKV} attn.to_out.0 {_ADDED_QKV} attn.to_add_out", 3072, 3072),
        *same("img_mod.1 txt_mod.1", 18432, 3072),
        *same("img_mlp.net.0.proj txt_mlp.net.0.proj", 12288, 3072),
        *same("img_mlp.net.2 txt_mlp.net.2", 3072, 12288),
    )
    yield from same("img_in", 3072, 64) + same("txt_in", 3072, 3584)
    yield from same("norm_out.linear", 6144, 3072) + same("proj_out", 64, 3072)
    yield from embedder(
        "time_text_embed.timestep_embedder", "time_text_embed.timestep_embedder", 3072, 256, "linear_1 linear_2"
    )


def _next_dit(blocks: int, modulation: Layer, *layers: Layer) -> Layers:
    yield from stack("layers", "layers", blocks, *layers, modulation)
    yield from stack("noise_refiner", "noise_refiner", 2, *layers, modulation)
    yield from stack("context_refiner", "context_refiner", 2, *layers)


def z_image() -> Layers:
    yield from _next_dit(
        30,
        *same("adaLN_modulation.0", 15360, 256),
        Layer("attention.to_q attention.to_k attention.to_v", "attention.qkv", 3840, 3840),
        Layer("attention.to_out.0", "attention.out", 3840, 3840),
        *same("feed_forward.w1 feed_forward.w3", 10240, 3840),
        *same("feed_forward.w2", 3840, 10240),
    )
    yield Layer("all_x_embedder.2-1", "x_embedder", 3840, 64)
    yield Layer("all_final_layer.2-1.linear", "final_layer.linear", 64, 3840)
    yield Layer("all_final_layer.2-1.adaLN_modulation.1", "final_layer.adaLN_modulation.1", 3840, 256)
    yield from same("t_embedder.mlp.0", 1024, 256) + same("t_embedder.mlp.2", 256, 1024)
    yield from same("cap_embedder.1", 3840, 2560)


def lumina2() -> Layers:
    yield from _next_dit(
        26,
        Layer("norm1.linear", "adaLN_modulation.1", 9216, 1024),
        Layer(_QKV, "attention.qkv", (2304, 768, 768), 2304),
        Layer("attn.to_out.0", "attention.out", 2304, 2304),
        Layer("feed_forward.linear_1", "feed_forward.w1", 9216, 2304),
        Layer("feed_forward.linear_2", "feed_forward.w2", 2304, 9216),
        Layer("feed_forward.linear_3", "feed_forward.w3", 9216, 2304),
    )
    yield from same("x_embedder", 2304, 64)
    yield from embedder("time_caption_embed.timestep_embedder", "t_embedder.mlp", 1024, 256)
    yield Layer("time_caption_embed.caption_embedder.1", "cap_embedder.1", 2304, 2304)
    yield Layer("norm_out.linear_1", "final_layer.adaLN_modulation.1", 2304, 1024)
    yield Layer("norm_out.linear_2", "final_layer.linear", 64, 2304)


def wan(width: int, blocks: int, inner: int, vace_blocks: int = 0) -> Layers:
    ends = {"to_q": "q", "to_k": "k", "to_v": "v", "to_out.0": "o"}
    block = [
        *(Layer(f"attn1.{ours}", f"self_attn.{theirs}", width, width) for ours, theirs in ends.items()),
        *(Layer(f"attn2.{ours}", f"cross_attn.{theirs}", width, width) for ours, theirs in ends.items()),
        Layer("attn2.add_k_proj", "cross_attn.k_img", width, width),
        Layer("attn2.add_v_proj", "cross_attn.v_img", width, width),
        Layer("ffn.net.0.proj", "ffn.0", inner, width),
        Layer("ffn.net.2", "ffn.2", width, inner),
    ]
    yield from stack("blocks", "blocks", blocks, *block)
    if vace_blocks:
        yield from stack(
            "vace_blocks", "vace_blocks", vace_blocks, *block, Layer("proj_out", "after_proj", width, width)
        )
        yield Layer("vace_blocks.0.proj_in", "vace_blocks.0.before_proj", width, width)
        yield from same("vace_patch_embedding", width, ANY, (1, 2, 2))
    yield from same("patch_embedding", width, ANY, (1, 2, 2))
    yield from embedder("condition_embedder.time_embedder", "time_embedding", width, 256)
    yield from embedder("condition_embedder.text_embedder", "text_embedding", width, 4096)
    yield Layer("condition_embedder.time_proj", "time_projection.1", 6 * width, width)
    yield Layer("condition_embedder.image_embedder.ff.net.0.proj", "img_emb.proj.1", 1280, 1280)
    yield Layer("condition_embedder.image_embedder.ff.net.2", "img_emb.proj.3", width, 1280)
    yield Layer("proj_out", "head.head", 192 if width == 3072 else 64, width)


def ltx_video(width: int, blocks: int) -> Layers:
    yield from stack(
        "transformer_blocks", "transformer_blocks", blocks, *cross_attention_block(width, width, 4 * width)
    )
    yield Layer("proj_in", "patchify_proj", width, 128)
    yield Layer("time_embed.linear", "adaln_single.linear", 6 * width, width)
    yield from embedder(
        "time_embed.emb.timestep_embedder", "adaln_single.emb.timestep_embedder", width, 256, "linear_1 linear_2"
    )
    yield from embedder("caption_projection", "caption_projection", width, 4096, "linear_1 linear_2")
    yield from same("proj_out", 128, width)


def pixart() -> Layers:
    yield from stack(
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
    yield from embedder("adaln_single.emb.timestep_embedder", "t_embedder.mlp", 1152, 256)
    yield from embedder("adaln_single.emb.resolution_embedder", "csize_embedder.mlp", 384, 256)
    yield from embedder("adaln_single.emb.aspect_ratio_embedder", "ar_embedder.mlp", 384, 256)
    yield from embedder("caption_projection", "y_embedder.y_proj", 1152, 4096, "fc1 fc2")
    yield Layer("proj_out", "final_layer.linear", 32, 1152)


def clip(width: int, blocks: int) -> Layers:
    return stack(
        *("text_model.encoder.layers", "text_model.encoder.layers", blocks),
        *same("self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.out_proj", width, width),
        *same("mlp.fc1", 4 * width, width),
        *same("mlp.fc2", width, 4 * width),
    )


def t5_xxl() -> Layers:
    return stack(
        *("encoder.block", "encoder.block", 24),
        *same(" ".join(f"layer.0.SelfAttention.{end}" for end in "qkvo"), 4096, 4096),
        *same("layer.1.DenseReluDense.wi_0 layer.1.DenseReluDense.wi_1", 10240, 4096),
        *same("layer.1.DenseReluDense.wo", 4096, 10240),
    )
