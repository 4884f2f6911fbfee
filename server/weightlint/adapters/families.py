"""Which base models have an adapter's modules, at their sizes and block numbers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from weightlint.adapters.algorithms import Sizes
from weightlint.adapters.architectures import CLIPS, DENOISERS, T5_XXL, KnownModel
from weightlint.adapters.architectures.layers import Layer, Size
from weightlint.adapters.conventions import flat
from weightlint.adapters.grouping import AdaptedModule

#: Language models come in any size. Each has a pattern for its blocks and one for a block's layers, in flat names.
LANGUAGE_MODELS = {
    "llama": (
        r"(^|model_)layers_\d+_",
        r"self_attn_\w+_proj\w*|(mlp|block_sparse_moe)_(\w*(gate|up|down)_proj|\w*(experts|gate|router)\w*)",
    ),
    "gpt2": (r"(^|_)h_\d+_", r"(attn|crossattention)_(c_attn|q_attn|c_proj)|mlp_(c_fc|c_proj)"),
    "bert": (
        r"(^|_)encoder_layer_\d+_",
        r"attention_self_(query|key|value)|(attention_output|intermediate|output)_dense",
    ),
    "t5": (r"(^|_)block_\d+_layer_\d_", r"(SelfAttention|EncDecAttention|DenseReluDense)_\w+"),
    "bart": (r"^((model_)+encoder|(model_)*decoder)_layers_\d+_", r"(self|encoder)_attn_(q|k|v|out)_proj|fc[12]"),
}

TITLES = {
    "sd1": "SD 1",
    "sd2": "SD 2",
    "sdxl": "SDXL",
    "sd3": "SD3",
    "flux1": "FLUX.1",
    "flux2": "FLUX.2",
    "hunyuan-video": "HunyuanVideo",
    "qwen-image": "Qwen-Image",
    "z-image": "Z-Image",
    "lumina2": "Lumina 2",
    "wan": "Wan",
    "ltx-video": "LTX-Video",
    "pixart": "PixArt",
    "llama": "Llama-like",
    "gpt2": "GPT-2",
    "bert": "BERT",
    "t5": "T5",
    "bart": "BART or Whisper",
}

_BLOCK = re.compile(r"(\D+?)_(\d+)_")


class Entry(NamedTuple):
    """A layer under one of its names."""

    path: str
    shape: tuple[Size, ...]
    layer: Layer


class Index:
    """An architecture's layers by flat name, in both namings."""

    def __init__(self, architecture: KnownModel) -> None:
        self.entries: dict[str, Entry] = {}
        for layer in architecture.layers():
            parts = layer.parts
            fused_rows = sum(rows or 0 for rows in parts.values()) or None
            for path, rows in ({layer.original: fused_rows} | parts).items():
                self.entries[flat(path)] = Entry(path, (rows, layer.in_size, *layer.kernel), layer)
            if layer.comfy:
                self.entries[flat(layer.comfy)] = self.entries[flat(layer.original)]
        self.last_blocks = last_blocks(self.entries)

    def unknown_count(self, sizes: Mapping[str, Sizes]) -> int | None:
        """How many of these modules the table lacks; None if they rule this architecture out."""
        count = 0
        for name, size in sizes.items():
            if entry := self.entries.get(name):
                if not size.allow(entry.shape):
                    return None
                continue
            block = _BLOCK.match(name)
            if block and block[1] in self.last_blocks:  # The table has all the layers of its blocks.
                return None
            count += 1
        return count if 2 * count < len(sizes) else None


index = cache(Index)


def last_blocks(names: Iterable[str]) -> dict[str, int]:
    """The highest block number in each list of blocks, from flat names."""
    last: dict[str, int] = {}
    for name in names:
        if block := _BLOCK.match(name):
            stack, number = block[1], int(block[2][:9])
            last[stack] = max(last.get(stack, 0), number)
    return last


def allowed(sizes: Mapping[str, Sizes], among: Sequence[KnownModel] = DENOISERS) -> list[KnownModel]:
    """The architectures that know the most of these modules, given by flat name, and contradict none."""
    sides = {side for size in sizes.values() for side in (size.out_size, size.in_size) if side}
    unknown_counts = {}
    for architecture in among:
        if sides and sides.isdisjoint(architecture.widths):
            continue
        count = index(architecture).unknown_count(sizes)
        if count is not None:
            unknown_counts[architecture] = count
    fewest = min(unknown_counts.values(), default=0)
    return [architecture for architecture, count in unknown_counts.items() if count == fewest]


def likeliest(candidates: Sequence[KnownModel], names: Iterable[str]) -> list[KnownModel]:
    """Those whose last blocks are the adapter's last blocks, or else all: most adapters reach the end."""
    last = last_blocks(names).items()
    ending_alike = [candidate for candidate in candidates if last <= index(candidate).last_blocks.items()]
    return ending_alike or list(candidates)


def sizes_of(modules: Iterable[AdaptedModule], component: str = "") -> dict[str, Sizes]:
    """Of one component's modules, by flat name."""
    return {flat(module.path): module.sizes for module in modules if module.component == component}


def families(modules: Sequence[AdaptedModule]) -> tuple[list[str], list[str]]:
    """Every family that the modules allow, and the likeliest among them."""
    main = sizes_of(modules)
    language = sorted(word for word, patterns in LANGUAGE_MODELS.items() if _is_language_model(main, *patterns))
    if language:
        return language, language

    candidates = allowed(main, DENOISERS + CLIPS) if main else []
    possible = _families_of(candidates)
    for component in sorted({module.component for module in modules} - {""}):
        with_this_encoder = _families_of(allowed(sizes_of(modules, component), (*CLIPS, T5_XXL)))
        if not main and not possible:
            possible = with_this_encoder
        # An encoder that we do not know, or that another family shares unknown to us, rules nothing out.
        elif possible & with_this_encoder:
            possible &= with_this_encoder
    favorites = possible & _families_of(likeliest(candidates, main))
    return sorted(possible), sorted(favorites or possible)


def _families_of(architectures: Iterable[KnownModel]) -> set[str]:
    return {word for architecture in architectures for word in architecture.families}


def _is_language_model(names: Mapping[str, Sizes], block_pattern: str, layer_pattern: str) -> bool:
    """Embeddings, heads and a vision tower may stand beside the blocks, so a third of the names in blocks will do."""
    layers = []
    for name in names:
        if block := re.search(block_pattern, name):
            layers.append(name[block.end() :])
    if not layers or 3 * len(layers) < len(names):
        return False
    return all(re.fullmatch(layer_pattern, layer) for layer in set(layers))
