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
    """What an adapter's header and config say of it."""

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
    #: Where it does not act as a plain LoRA on its base: the method, and how it differs.
    variant: str | None = None


def detect(checkpoint: Checkpoint) -> Adapter | None:
    """None for a checkpoint that is no adapter."""
    adapted = modules(checkpoint)
    if not adapted:
        algorithm = _algorithm_without_modules(checkpoint)
        if algorithm is None:
            return None
        return Adapter(algorithm.word, [], _configured_alphas(checkpoint, algorithm), [], "peft", [])

    from weightlint.adapters.families import families  # Its tables are of no use to most files.

    words = {module.algorithm for module in adapted}
    algorithm = named(next((word for word in ALGORITHMS if word in words), adapted[0].algorithm))
    stored_alphas = _distinct(module.alpha for module in adapted if "alpha" in module.tensors)
    alphas = stored_alphas or _configured_alphas(checkpoint, algorithm)
    scales = _distinct(module.scale for module in adapted if module.rank != 0) if alphas else []
    allowed, likeliest = families(adapted)
    has_favourite = len(allowed) > 1 and len(likeliest) == 1
    variant = next((module.variant for module in adapted if module.variant), None)
    return Adapter(
        algorithm=algorithm.word,
        ranks=sorted({module.rank for module in adapted if module.rank}),
        alphas=alphas,
        scales=scales,
        convention=min({module.convention for module in adapted}, key=CONVENTIONS.index),
        families=allowed,
        likeliest_family=likeliest[0] if has_favourite else None,
        variant=str(variant) if variant else None,
    )


def _algorithm_without_modules(checkpoint: Checkpoint) -> Algorithm | None:
    """That of a prompt, of an adapter that was saved empty, or of a rare method whose keys tell nothing."""
    # A classifier's head or a task's factors ride along with a prompt.
    own_names = [name for name in checkpoint.tensors if not name.startswith(("base_model.", "prefix_task_"))]
    if own_names == ["prompt_embeddings"]:
        return ALGORITHMS["prompt"]
    if checkpoint.format is None or checkpoint.adapter_config is None or has_error(checkpoint.findings):
        return None
    algorithm = configs(checkpoint)[""].algorithm
    if not checkpoint.tensors:
        return algorithm
    if algorithm and algorithm.word not in ALGORITHMS and not own_names:
        return algorithm
    return None


def _configured_alphas(checkpoint: Checkpoint, algorithm: Algorithm) -> list[float]:
    return _distinct(alpha for config in configs(checkpoint).values() for alpha in config.alphas(algorithm))


def _distinct(values: Iterable[float | None]) -> list[float]:
    return sorted({value for value in map(number, set(values)) if value is not None})


def kind(adapter: Adapter) -> str:
    """`LoRA adapter`."""
    return f"{named(adapter.algorithm).title} adapter"


def describe(adapter: Adapter) -> str:
    """`rank 16 · alpha 32 · scale 2 · kohya names · for SDXL`."""
    parts = []
    numbers: dict[str, Sequence[float]] = {"rank": adapter.ranks, "alpha": adapter.alphas, "scale": adapter.scales}
    for noun, values in numbers.items():
        if len(values) == 1:
            parts.append(f"{noun} {spread(values)}")
        elif values:
            parts.append(f"{noun}s {spread(values)}")
    if adapter.convention != "other":
        parts.append(f"{adapter.convention} names")
    parts.append(f"for {bases(adapter)}" if adapter.families else "base unknown")
    if adapter.variant:
        parts.append(adapter.variant)
    return " · ".join(parts)


def spread(values: Sequence[float]) -> str:
    """`4, 8 and 32`, or `1 to 64` for many."""
    shown = [f"{value:.4g}" if value < 1000 else f"{value:.12g}" for value in values]
    if len(shown) <= 4:
        return listed(shown)
    return f"{shown[0]} to {shown[-1]}"


def bases(adapter: Adapter) -> str:
    """`SD 1 or SD 2`, or `FLUX.1 (HunyuanVideo fits too)`."""
    from weightlint.adapters.families import TITLES

    others = [TITLES[word] for word in adapter.families if word != adapter.likeliest_family]
    if adapter.likeliest_family is None:
        return listed(others, limit=5, last="or")
    verb = "fits" if len(others) == 1 else "fit"
    return f"{TITLES[adapter.likeliest_family]} ({listed(others)} {verb} too)"
