"""Which of the workspace's weights suit a load whose file is unknown."""

import re
from pathlib import Path
from typing import NamedTuple

from weightlint import formats
from weightlint.code.results import LoadSite
from weightlint.formats.checkpoint import Branch, Node
from weightlint.ide.code.candidates import candidates
from weightlint.runtime import progress
from weightlint.runtime.cache import cached

#: A model's tensor: its name, and its shape if that is known.
_Weight = tuple[str, tuple[int, ...] | None]
#: How many parts of a key may be a wrapper's prefix.
_MAX_PREFIX_PARTS = 3


class _Score(NamedTuple):
    """Compared in this order."""

    #: Of the keys that the code asks for.
    keys: int
    #: Of the model's tensors: those that load as the code stands, and those that are there under any prefix.
    loaded: int
    similar: int
    #: `torch.load` takes it without being told to trust it.
    is_plain: bool


class RankedFile(NamedTuple):
    name: str
    #: The keys that the code asks for, with the names of its model's tensors.
    keys_used: int
    keys_present: int
    loads_nothing: bool


def ranked_files(runs: list[LoadSite], roots: tuple[Path, ...]) -> list[RankedFile]:
    """The best first, for the runs of one load. Among equals, the one named as in the code, and then the newest."""
    keys = frozenset(key for run in runs for key in run.keys)
    weights = frozenset(weight for run in runs for weight in run.model_shapes.items())
    wanted_name = Path(runs[0].wanted or "").name
    choices = candidates(runs[0], roots)
    ranked = []
    for done, choice in enumerate(choices):
        progress.report("Ranking weights", done, len(choices))
        score = _score(choice.path, runs[0].loader, keys, weights)
        if score is None or not choice.name.isprintable():
            continue
        loads_nothing = bool(weights and not score.loaded) or bool(keys and not score.keys)
        file = RankedFile(choice.name, len(keys) + len(weights), score.keys + score.loaded, loads_nothing)
        ranked.append(((not loads_nothing, score, choice.path.name == wanted_name), file))
    ranked.sort(key=lambda pair: pair[0], reverse=True)
    return [file for _, file in ranked]


@cached(1024)
def _score(path: Path, loader: str, keys: frozenset[str], weights: frozenset[_Weight]) -> _Score | None:
    """None if it holds no weights that the loader can read."""
    from weightlint.code.library.loaders import LOADERS

    checkpoint = formats.read(path)
    if checkpoint.root is None or any(finding.code == "truncated" for finding in checkpoint.findings):
        return None
    if any(known.name == loader and checkpoint.format not in known.reads for known in LOADERS):
        return None
    present = [key for key in keys if _has(checkpoint.root, key)]
    loaded = 0
    for prefix in [f"{key}." for key in present] + [""]:
        fitting = 0
        for name, shape in weights:
            tensor = checkpoint.tensors.get(prefix + name)
            if tensor and shape in (None, tensor.shape):
                fitting += 1
        loaded = max(loaded, fitting)
    endings: set[str] = set()
    if weights:
        for name in checkpoint.tensors:
            endings.update(name.split(".", parts)[-1] for parts in range(_MAX_PREFIX_PARTS + 1))
    similar = sum(name in endings for name, _ in weights)
    return _Score(len(present), loaded, similar, not checkpoint.refused_globals)


def _has(node: Node, chain: str) -> bool:
    """A chain is keys joined by dots, and a key may hold dots of its own."""
    if not isinstance(node, Branch):
        return False
    children = node.children
    if node.kind == "list":
        children = {str(index): child for index, child in children.items()}
    if chain in children:
        return True
    for dot in re.finditer(r"\.", chain):
        key, rest = chain[: dot.start()], chain[dot.end() :]
        if key in children and _has(children[key], rest):
            return True
    return False
