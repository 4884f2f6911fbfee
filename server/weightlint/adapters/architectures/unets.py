"""Stable Diffusion 1, 2 and XL."""

from weightlint.adapters.architectures.layers import (
    ANY,
    Layer,
    Layers,
    cross_attention_block,
    embedder,
    same,
    stack,
    under,
)

_1X1, _3X3 = (1, 1), (3, 3)


def _unet(levels: list[tuple[int, int]], context: int, projection: tuple[int, ...], middle: int) -> Layers:
    """`levels` gives each resolution's width and the depth of its transformers."""

    def resnet(diffusers: str, original: str, width: int, in_size: int) -> Layers:
        layers = [
            Layer("conv1", "in_layers.2", width, in_size, _3X3),
            Layer("time_emb_proj", "emb_layers.1", width, 1280),
            Layer("conv2", "out_layers.3", width, width, _3X3),
            Layer("conv_shortcut", "skip_connection", width, in_size, _1X1),
        ]
        return under(diffusers, original, layers if in_size != width else layers[:3])

    def attention(diffusers: str, original: str, width: int, depth: int) -> Layers:
        block = cross_attention_block(width, context, 8 * width)
        yield from stack(f"{diffusers}.transformer_blocks", f"{original}.transformer_blocks", depth, *block)
        yield from under(diffusers, original, same("proj_in proj_out", width, width, projection) if depth else [])

    yield Layer("conv_in", "input_blocks.0.0", 320, ANY, _3X3)
    yield from embedder("time_embedding", "time_embed", 1280, 320)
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


def sd(context: int, projection: tuple[int, ...]) -> Layers:
    return _unet([(320, 1), (640, 1), (1280, 1), (1280, 0)], context, projection, middle=1)


def sdxl() -> Layers:
    yield from _unet([(320, 0), (640, 2), (1280, 10)], 2048, (), middle=10)
    yield from embedder("add_embedding", "label_emb.0", 1280, 2816)
