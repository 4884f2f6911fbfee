"""What a command offers to choose from, what its panel calls the choice, and where a result is proposed to go."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from weightlint import formats, tokenizer
from weightlint.formats import hub
from weightlint.formats.names import display_name
from weightlint.ide.panels import request, workspace
from weightlint.ide.views.entries import Entry, Group
from weightlint.runtime import files
from weightlint.wording import printable


@dataclass(frozen=True)
class Choice:
    uri: Path
    label: str
    description: str


@request
def choices(roots: list[Path], groups: list[Group]) -> list[Choice]:
    """The workspace's own, then what `from_pretrained` has downloaded."""
    entries = workspace.all_entries(roots)
    own = [Choice(entry.uri, entry.label, entry.description) for entry in entries if _is_among(entry, groups)]
    holds = tokenizer.is_tokenizer_folder if "tokenizers" in groups else formats.is_model_folder
    return own + [choice for choice in _downloaded() if holds(choice.uri)]


def _is_among(entry: Entry, groups: list[Group]) -> bool:
    """A GGUF is both a model and a tokenizer."""
    is_gguf = entry.group == "models" and entry.uri.suffix.lower() == ".gguf"
    return entry.group in groups or (is_gguf and "tokenizers" in groups)


def _downloaded() -> Iterator[Choice]:
    """By name alone: a cache may hold hundreds of models, and the list must open at once."""
    for name in files.entries(hub.cache_folder()):
        kind, *parts = name.split("--")
        if kind == "models" and (snapshot := hub.cached_snapshot("/".join(parts))):
            yield Choice(snapshot, parts[-1], " · ".join([*parts[:-1], "Hub cache"]))


@request
def names(uris: Sequence[str | Path]) -> list[str]:
    """With as many folders as it takes to tell them apart, since a trainer's checkpoints all have one name."""
    trails: list[list[str | Path]] = [[uri, *uri.parents] if isinstance(uri, Path) else [uri] for uri in uris]
    spellings = [
        [printable("/".join(map(display_name, reversed(trail[:depth])))) for trail in trails]
        for depth in range(1, max(map(len, trails)) + 1)
    ]
    return next((spelled for spelled in spellings if len(set(spelled)) == len(spelled)), spellings[0])


def new_file(source: Path, ending: str) -> Path:
    """Beside its source, but not in the Hub cache, which the Hub's own tools would then take for damaged."""
    name = display_name(source)
    stem = Path(name).stem if name.lower().endswith(formats.WEIGHT_SUFFIXES) else name
    folder = Path.home() if source.is_relative_to(hub.cache_folder()) else source.parent
    return folder / f"{stem}-{ending}.safetensors"
