"""The algorithms: which tensors each has, and what their shapes say of the rank and of the adapted layer."""

import math
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from weightlint.formats.wrappers import PEFT_PREFIX

Shapes = Mapping[str, tuple[int, ...]]

#: The role of a tensor, by the word that ends its key. All other words in `_KEY` are their own role.
_ROLES = {
    **dict.fromkeys(("lora_A", "lora_embedding_A", "lora_down", "down"), "down"),
    **dict.fromkeys(("lora_B", "lora_embedding_B", "lora_up", "up"), "up"),
    **dict.fromkeys(("lora_magnitude_vector", "dora_scale"), "magnitude"),
    "lora_mid": "mid",
}
_KEY = re.compile(
    r"""
    (?: (?:^|\.) (?: lora\. | lora_linear_layer\. ) (?=down|up)
      | (?: (?<=to_[qkv]_lora) | (?<=to_out_lora) | (?<=qkv_lora[12]) | (?<=proj_lora[12]) ) \. (?=down|up)
      | (?:^|\.) (?!down|up) )
    ( down | up | lora_(?:[ABE]|embedding_[AB]|down|up|mid|magnitude_vector) | dora_scale
    | hada_(?:w[12]_[ab]|t[12]) | lokr_(?:w[12](?:_[ab])?|t2)
    | ia3_l | on_input | oft_R | oft_blocks | vera_lambda_[bd] )
    (?: \. (?!weight|bias|alpha) ([^.]+) )?  # peft's name for the adapter, in memory
    (?: \.weight )? $
    """,
    re.VERBOSE,
)
#: Every key that `_KEY` matches holds one of these, and they are far quicker to look for.
MARKS = ("lora", "hada_", "lokr_", "ia3_l", "on_input", "oft_", "vera_")


class Key(NamedTuple):
    """The parts of an adapter tensor's name."""

    #: All that comes before the role.
    stem: str
    role: str
    adapter_name: str


def parse_key(name: str) -> Key | None:
    """None for a tensor that is no part of a known algorithm."""
    match = _KEY.search(name)
    if match is None:
        return None
    word, adapter_name = match.groups("")
    return Key(name[: match.start()], _ROLES.get(word, word), adapter_name)


def parse_peft_key(name: str, method: str) -> Key | None:
    """peft begins the names of a method's own tensors with the method's."""
    stem, mark, rest = name.partition(f".{method}_")
    if not mark or not stem.startswith(PEFT_PREFIX):
        return None
    return Key(stem, f"{method}_{rest}", "")


class Sizes(NamedTuple):
    """What an adapter's tensors tell of a base layer. None is not told."""

    out_size: int | None = None
    #: Without a `kernel`, a convolution's may have been multiplied in.
    in_size: int | None = None
    kernel: tuple[int, ...] | None = None
    #: The size of one side, where the file does not say which.
    either: int | None = None

    def allow(self, weight: tuple[int | None, ...]) -> bool:
        """Whether a layer whose weight is [out, in, kernel…] has these sizes. None in it is any size."""
        if len(weight) < 2:
            return False
        out_size, in_size, kernel = weight[0], weight[1], weight[2:]
        flattened = math.prod(size or 1 for size in weight[1:]) if self.kernel is None else in_size
        return (
            (out_size is None or self.out_size in (None, out_size))
            and (in_size is None or self.in_size in (None, in_size, flattened))
            and self.kernel in (None, kernel)
            and self.either in (None, out_size, in_size)
        )


def axis(shapes: Shapes, role: str, number: int) -> int | None:
    """The size of one axis of a role's tensor; None where either is absent."""
    shape = shapes.get(role, ())
    return shape[number] if len(shape) > number else None


def _pair_sizes(shapes: Shapes) -> Sizes:
    filters = shapes.get("mid") or shapes.get("down", ())
    kernel = filters[2:] if len(filters) > 1 else None
    return Sizes(axis(shapes, "up", 0) or None, axis(shapes, "down", 1), kernel)


def _loha_sizes(shapes: Shapes) -> Sizes:
    out_axis = 1 if "hada_t1" in shapes else 0  # With a Tucker core, the factor is transposed.
    return Sizes(axis(shapes, "hada_w1_a", out_axis) or None, axis(shapes, "hada_w1_b", 1))


def _lokr_sizes(shapes: Shapes) -> Sizes:
    def product(*sizes: int | None) -> int | None:
        return math.prod(size or 0 for size in sizes) or None

    out_1 = axis(shapes, "lokr_w1", 0) or axis(shapes, "lokr_w1_a", 0)
    out_2 = axis(shapes, "lokr_w2", 0) or axis(shapes, "lokr_w2_a", 1 if "lokr_t2" in shapes else 0)
    in_1, in_2 = (axis(shapes, whole, 1) or axis(shapes, f"{whole}_b", 1) for whole in ("lokr_w1", "lokr_w2"))
    return Sizes(product(out_1, out_2), product(in_1, in_2))


def _ia3_sizes(shapes: Shapes) -> Sizes:
    return Sizes(either=math.prod(shapes.get("ia3_l") or shapes.get("weight") or [0]) or None)


def _oft_sizes(shapes: Shapes) -> Sizes:
    match shapes.get("oft_blocks"), shapes.get("oft_R"):
        case (blocks, size, _), _:
            return Sizes(out_size=blocks * size)
        case _, (blocks, triangle) if blocks > 1:  # One block may be shared by any number.
            return Sizes(in_size=blocks * (1 + math.isqrt(1 + 8 * triangle)) // 2)
    return Sizes()


def _vera_sizes(shapes: Shapes) -> Sizes:
    return Sizes(axis(shapes, "vera_lambda_b", 0) or None)


class Algorithm(NamedTuple):
    """A kind of adapter, and how its tensors tell it."""

    word: str
    title: str
    #: A module with any of these roles is of this algorithm.
    marks: tuple[str, ...]
    #: The first of these roles that a module has gives its rank, on axis 0.
    rank_roles: tuple[str, ...]
    #: A whole module has all the roles of one of these sets.
    whole: tuple[tuple[str, ...], ...]
    sizes: Callable[[Shapes], Sizes]
    #: Its `peft_type`, and the field of that config which holds alpha. Without one, alpha scales nothing.
    peft_type: str
    alpha_field: str = ""


_HADA = ("hada_w1_a", "hada_w1_b", "hada_w2_a", "hada_w2_b")
_LOKR = tuple(
    first + second
    for first in (("lokr_w1",), ("lokr_w1_a", "lokr_w1_b"))
    for second in (("lokr_w2",), ("lokr_w2_a", "lokr_w2_b"))
)
_VERA = ("vera_lambda_b", "vera_lambda_d")
_PAIR = ("down", "up")

#: The first row that matches wins.
ALGORITHMS = {
    row.word: row
    for row in (
        Algorithm("loha", "LoHa", _HADA, ("hada_w1_b",), (_HADA,), _loha_sizes, "LOHA", "alpha"),
        Algorithm("lokr", "LoKr", _LOKR[0] + _LOKR[3], ("lokr_w2_b", "lokr_w1_b"), _LOKR, _lokr_sizes, "LOKR", "alpha"),
        Algorithm("ia3", "IA3", ("ia3_l", "on_input"), (), (), _ia3_sizes, "IA3"),
        Algorithm("oft", "OFT", ("oft_R", "oft_blocks"), (), (), _oft_sizes, "OFT"),
        Algorithm("vera", "VeRA", _VERA, ("vera_lambda_d",), (_VERA,), _vera_sizes, "VERA"),
        Algorithm("prompt", "Prompt", (), (), (), lambda _: Sizes(), "PROMPT_TUNING PREFIX_TUNING P_TUNING"),
        Algorithm("adalora", "AdaLoRA", ("lora_E",), ("down",), (_PAIR,), _pair_sizes, "ADALORA", "lora_alpha"),
        Algorithm("dora", "DoRA", ("magnitude",), ("down",), (_PAIR,), _pair_sizes, "", "lora_alpha"),
        Algorithm("lora", "LoRA", _PAIR, ("down",), (_PAIR,), _pair_sizes, "LORA", "lora_alpha"),
    )
}


def named(word: str) -> Algorithm:
    """peft has dozens of rarer methods, of which only the name is known."""
    return ALGORITHMS.get(word) or Algorithm(word, word.upper(), (), (), (), lambda _: Sizes(), word.upper())


def algorithm_of(roles: Mapping[str, object]) -> Algorithm | None:
    """That of a module with these roles."""
    for algorithm in ALGORITHMS.values():
        if not roles.keys().isdisjoint(algorithm.marks):
            return algorithm
    return None
