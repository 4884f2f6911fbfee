"""An adapter as a whole: the record that `inspect` gives, and how it is said in a line."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from weightlint.adapters.algorithms import ALGORITHMS, Algorithm, named
from weightlint.adapters.config import configs, number
from weightlint.adapters.conventions import CONVENTIONS
from weightlint.adapters.grouping import modules
from weightlint.formats.checkpoint import Checkpoint
from weightlint.records import has_error
from weightlint.wording import listed


@dataclass(frozen=True)
class Adapter:
    algorithm: str
    #: These three are sorted distinct values. A scale multiplies a module's update; without alphas there are none.
    ranks: list[int]
    alphas: list[float]
    scales: list[float]
    convention: str
    #: Every base family that the keys and shapes allow.
    families: list[str]
    #: Where several are allowed, the one whose last blocks the adapter ends on.
    likeliest_family: str | None = None


def detect(checkpoint: Checkpoint) -> Adapter | None:
    found = modules(checkpoint)
    if not found:
        algorithm = _without_modules(checkpoint)
        return algorithm and Adapter(algorithm.word, [], _configured_alphas(checkpoint, algorithm), [], "peft", [])

    from weightlint.adapters.families import families  # Its tables are of no use to most files.

    words = {module.algorithm for module in found}
    algorithm = named(next((word for word in ALGORITHMS if word in words), found[0].algorithm))
    stored = _distinct(module.alpha for module in found if "alpha" in module.tensors)
    alphas = stored or _configured_alphas(checkpoint, algorithm)
    every, likeliest = families(found)
    return Adapter(
        algorithm.word,
        sorted({module.rank for module in found if module.rank}),
        alphas,
        _distinct(module.scale for module in found if alphas and module.rank != 0),
        min({module.convention for module in found}, key=CONVENTIONS.index),
        every,
        likeliest[0] if len(likeliest) == 1 < len(every) else None,
    )


def _without_modules(checkpoint: Checkpoint) -> Algorithm | None:
    names = checkpoint.tensors
    # A classifier's head or a task's factors ride along with a prompt.
    own = [name for name in names if not name.startswith(("base_model.", "prefix_task_"))]
    if own == ["prompt_embeddings"]:
        return ALGORITHMS["prompt"]
    if checkpoint.format is None or checkpoint.adapter_config is None or has_error(checkpoint.findings):
        return None
    algorithm = configs(checkpoint)[""].algorithm
    is_rare = algorithm is not None and algorithm.word not in ALGORITHMS
    return algorithm if not names or (is_rare and not own) else None


def _configured_alphas(checkpoint: Checkpoint, algorithm: Algorithm) -> list[float]:
    return _distinct(alpha for config in configs(checkpoint).values() for alpha in config.alphas(algorithm))


def _distinct(values: Iterable[float | None]) -> list[float]:
    return sorted({value for value in map(number, set(values)) if value is not None})


def kind(adapter: Adapter) -> str:
    """`LoRA adapter`."""
    return f"{named(adapter.algorithm).title} adapter"


def describe(adapter: Adapter) -> str:
    """`rank 16 · alpha 32 · scale 2 · kohya names · for SDXL`."""
    numbers: dict[str, Sequence[float]] = {"rank": adapter.ranks, "alpha": adapter.alphas, "scale": adapter.scales}
    parts = [f"{noun}{'s' * (len(values) > 1)} {spread(values)}" for noun, values in numbers.items() if values]
    if adapter.convention != "other":
        parts.append(f"{adapter.convention} names")
    return " · ".join([*parts, f"for {bases(adapter)}" if adapter.families else "base unknown"])


def spread(values: Sequence[float]) -> str:
    """`4, 8 and 32`, or `1 to 64` for many."""
    shown = [f"{value:.{4 if value < 1000 else 12}g}" for value in values]
    return listed(shown) if len(shown) <= 4 else f"{shown[0]} to {shown[-1]}"


def bases(adapter: Adapter) -> str:
    """`SD 1 or SD 2`, or `FLUX.1 (HunyuanVideo fits too)`."""
    from weightlint.adapters.families import TITLES

    others = [TITLES[word] for word in adapter.families if word != adapter.likeliest_family]
    if adapter.likeliest_family is None:
        return listed(others, limit=5, last="or")
    return f"{TITLES[adapter.likeliest_family]} ({listed(others)} {'fit' if others[1:] else 'fits'} too)"
