"""The layers of the image and video models, with their sizes, under diffusers' names and the original ones.

One table tells which bases an adapter's shapes allow, undoes underscore names, and translates between the namings.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from weightlint.adapters.architectures.layers import Layers
from weightlint.adapters.architectures.transformers import (
    clip,
    flux1,
    flux2,
    hunyuan_video,
    ltx_video,
    lumina2,
    pixart,
    qwen_image,
    sd3,
    t5_xxl,
    wan,
    z_image,
)
from weightlint.adapters.architectures.unets import sd, sdxl

Naming = Literal["diffusers", "original"]


class KnownModel(NamedTuple):
    """One published model, at one size."""

    title: str
    #: Every family that has this model.
    families: tuple[str, ...]
    #: Nearly every layer has one of these on a side, which spares listing the layers for most adapters.
    widths: tuple[int, ...]
    layers: Callable[[], Layers]
    #: The names that kohya's trainers and ComfyUI have for its layers in an adapter.
    kohya: Naming = "original"
    comfy: Naming = "original"


_UNET = (320, 640, 1280)
DENOISERS = (
    KnownModel("Stable Diffusion 1", ("sd1",), _UNET, partial(sd, 768, (1, 1)), kohya="diffusers"),
    KnownModel("Stable Diffusion 2", ("sd2",), _UNET, partial(sd, 1024, ()), kohya="diffusers"),
    KnownModel("SDXL", ("sdxl",), _UNET, sdxl),
    KnownModel("SD3 Medium", ("sd3",), (1536,), partial(sd3, 1536, 24)),
    KnownModel("SD3.5 Medium", ("sd3",), (1536,), partial(sd3, 1536, 24, dual=13)),
    KnownModel("SD3.5 Large", ("sd3",), (2432,), partial(sd3, 2432, 38)),
    KnownModel("FLUX.1", ("flux1",), (3072,), flux1),
    KnownModel("FLUX.2 klein 4B", ("flux2",), (3072,), partial(flux2, 3072, 5, 20, 7680)),
    KnownModel("FLUX.2 klein 9B", ("flux2",), (4096,), partial(flux2, 4096, 8, 24, 12288)),
    KnownModel("FLUX.2 dev", ("flux2",), (6144,), partial(flux2, 6144, 8, 48, 15360)),
    KnownModel("HunyuanVideo", ("hunyuan-video",), (3072,), hunyuan_video),
    KnownModel("Qwen-Image", ("qwen-image",), (3072,), qwen_image),
    KnownModel("Z-Image", ("z-image",), (3840, 1024), z_image, kohya="diffusers", comfy="diffusers"),
    KnownModel("Lumina-Image 2.0", ("lumina2",), (2304, 1024), lumina2),
    KnownModel("Wan 1.3B", ("wan",), (1536,), partial(wan, 1536, 30, 8960, vace_blocks=15)),
    KnownModel("Wan 5B", ("wan",), (3072,), partial(wan, 3072, 30, 14336)),
    KnownModel("Wan 14B", ("wan",), (5120, 1280), partial(wan, 5120, 40, 13824, vace_blocks=8)),
    KnownModel("LTX-Video 2B", ("ltx-video",), (2048,), partial(ltx_video, 2048, 28)),
    KnownModel("LTX-Video 13B", ("ltx-video",), (4096,), partial(ltx_video, 4096, 48)),
    KnownModel("PixArt", ("pixart",), (1152,), pixart),
)
CLIPS = (
    KnownModel("CLIP-L", ("flux1", "hunyuan-video", "sd1", "sd3", "sdxl"), (768,), partial(clip, 768, 12)),
    KnownModel("CLIP-H", ("sd2",), (1024,), partial(clip, 1024, 24)),
    KnownModel("CLIP-G", ("sd3", "sdxl"), (1280,), partial(clip, 1280, 32)),
)
T5_XXL = KnownModel("T5-XXL", ("flux1", "ltx-video", "pixart", "sd3"), (4096,), t5_xxl)
