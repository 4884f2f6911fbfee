"""The side bar's list of the workspace's models, adapters and tokenizers.

Each look at a network disk takes milliseconds, so only the rows that are listed are read. Once a screenful has been,
a crowded folder is cut short by a row that asks for its next page.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from weightlint import formats, tokenizer
from weightlint.api.inspection import facts, headline, summarize
from weightlint.formats.names import NUMBERED_SHARD, TRAINING_STEMS, display_name
from weightlint.ide.panels import request
from weightlint.ide.views.entries import Entry, Group, is_broken, read_tokenizer, read_weights
from weightlint.project.settings import Settings, settings_for
from weightlint.project.workspace import MAX_FOLDERS
from weightlint.runtime import progress
from weightlint.runtime.walk import Listing, is_ignored, list_folder
from weightlint.tokenizer.folder import has_tokenizer_name
from weightlint.wording import counted, natural_order, printable

#: How many weight files are read before any folder is cut short: for the side bar, and for a list to choose from.
_SCREENFUL = 40
_CHOICES = 2000
#: A folder shows this many of its models in any case, and is not cut short for the sake of this few.
_FIRST_FEW = 3
_LAST_FEW = 10
#: The least that a next page adds. It also adds as many as there were, so that any row is a few clicks away.
_PAGE = 20
#: So many subfolders in a row with no model are a data set's, and the rest must not use up the search.
_MOST_WITHOUT_MODELS = 500
#: Where the search is used up all the same, it still goes this deep.
_ALWAYS_SEARCHED_DEPTH = 2


@dataclass(frozen=True)
class NextPage:
    """The row that stands for the rest of a folder."""

    #: Asking again with `shown[id] = count` gives the page.
    id: str
    count: int
    label: str
    description: str
    group: Group
    #: How many of the catalog's models come before it.
    position: int


@dataclass(frozen=True)
class Catalog:
    models: list[Entry]
    next_pages: list[NextPage]
    #: Whether the workspace has too many folders to search.
    truncated: bool


@request
def models(roots: list[Path], shown: Mapping[str, int] | None = None) -> Catalog:
    return _catalog(roots, shown or {}, _SCREENFUL)


@request
def details(uri: Path, group: Group) -> str:
    """The rest of a row's tooltip, which is read when the pointer rests on the row."""
    if group == "tokenizers":
        return printable(tokenizer.overview(uri).class_name or "")
    summary = summarize(uri)
    lines = [summary.kind, headline(summary)]
    for label, text in facts(summary):
        lines.append(f"{label}: {text}")
    return "\n".join(printable(line) for line in lines if line)


def all_entries(roots: list[Path]) -> list[Entry]:
    """As many as a list to choose from can hold."""
    return _catalog(roots, {}, _CHOICES).models


def _catalog(roots: list[Path], shown: Mapping[str, int], budget: int) -> Catalog:
    search = _Search(shown, files_left=budget)
    for path in roots:
        top = path.parent if len(roots) > 1 else path
        root = _Root(path, Path(os.path.realpath(path)), top, settings_for(Path(os.path.abspath(path))))
        search.folders_listed = 0
        search.add_folder(root, root.path, root.real)
    return Catalog(search.entries, search.next_pages, search.truncated)


@dataclass(frozen=True)
class _Root:
    """A workspace folder."""

    path: Path
    real: Path
    #: The folder from which a row's place is given.
    top: Path
    settings: Settings

    def included(self, folder: Path, names: list[str]) -> list[str]:
        if not self.settings.exclude:
            return names
        return [name for name in names if not self.settings.excludes(folder / name)]

    def is_reached_only_by_link(self, target: Path) -> bool:
        """A link that leads upwards does not count: it would take in the whole disk."""
        if self.real.is_relative_to(target):
            return False
        if not target.is_relative_to(self.real):
            return True
        inside = target.relative_to(self.real)
        return any(map(is_ignored, inside.parts)) or self.settings.excludes(self.path / inside)


@dataclass
class _Search:
    """A walk of the workspace, depth first, and what it has found."""

    shown: Mapping[str, int]
    files_left: int
    folders_listed: int = 0
    truncated: bool = False
    entries: list[Entry] = field(default_factory=list)
    next_pages: list[NextPage] = field(default_factory=list)
    #: The folders' real paths. One root may lie inside another.
    seen: set[Path] = field(default_factory=set)

    def add_folder(self, root: _Root, folder: Path, real: Path) -> None:
        if real in self.seen:
            return
        self.seen.add(real)
        self.folders_listed += 1
        if self.folders_listed > MAX_FOLDERS and len(folder.relative_to(root.path).parts) > _ALWAYS_SEARCHED_DEPTH:
            self.truncated = True
            return
        progress.report("Listing models", self.folders_listed, 0)
        try:
            listing = list_folder(folder)
        except OSError:
            return
        if folder == root.path or not listing.belongs_to_tool:
            self._add_files(root, folder, root.included(folder, listing.names))
            self._add_subfolders(root, folder, real, listing)

    def _add_files(self, root: _Root, folder: Path, names: list[str]) -> None:
        """A model folder speaks for its weights, and an index for its shards."""
        if has_tokenizer_name(names) and tokenizer.is_tokenizer_folder(folder):
            self.entries.append(read_tokenizer(folder, root.top))
        stored = _weight_names(names)
        covered: set[str] = set()
        is_model = bool(stored or "model_index.json" in names) and formats.is_model_folder(folder)
        if is_model:
            covered |= self._add_weights(root, folder)

        first_entry = len(self.entries)
        shard_sets: set[str] = set()
        files_read = 0
        for position, name in enumerate(stored):
            path = folder / name
            if str(path) in covered:
                continue
            if self._has_enough(files_read) and not self._is_asked_for(folder, "file", position):
                left = sum(str(folder / later) not in covered for later in stored[position:])
                if left > _LAST_FEW:
                    self._add_next_page(folder, "file", position, left, first_entry)
                    return
            shard_set = NUMBERED_SHARD.sub("", name)
            is_later_shard = shard_set != name and shard_set in shard_sets
            is_trainer_state = is_model and name.lower().startswith(TRAINING_STEMS)
            if shard_set != name:
                shard_sets.add(shard_set)
            # These are no models of their own, and get a row only when there is something to say.
            if (is_later_shard or is_trainer_state) and not is_broken(path):
                self.files_left -= 1
                continue
            covered |= self._add_weights(root, path)
            files_read += 1

    def _add_weights(self, root: _Root, path: Path) -> frozenset[str]:
        weights = read_weights(path, root.top)
        self.files_left -= weights.file_count
        if weights.entry:
            self.entries.append(weights.entry)
        return weights.covered

    def _add_subfolders(self, root: _Root, folder: Path, real: Path, listing: Listing) -> None:
        names = sorted(root.included(folder, listing.folders), key=natural_order)
        first_entry = len(self.entries)
        with_models = 0
        without_models = 0
        for position, name in enumerate(names):
            left = len(names) - position
            is_full = self._has_enough(with_models) or without_models >= _MOST_WITHOUT_MODELS
            if is_full and left > _LAST_FEW and not self._is_asked_for(folder, "folder", position):
                self._add_next_page(folder, "folder", position, left, first_entry)
                return
            target = real / name
            if name in listing.links:
                target = Path(os.path.realpath(target))
                if not root.is_reached_only_by_link(target):
                    continue
            before = len(self.entries)
            self.add_folder(root, folder / name, target)
            if len(self.entries) > before:
                with_models += 1
                without_models = 0
            else:
                without_models += 1

    def _has_enough(self, model_count: int) -> bool:
        return self.files_left <= 0 and model_count >= _FIRST_FEW

    def _is_asked_for(self, folder: Path, noun: str, position: int) -> bool:
        return position < self.shown.get(_page_id(folder, noun), 0)

    def _add_next_page(self, folder: Path, noun: str, position: int, left: int, first_entry: int) -> None:
        """In each group to which the folder has added."""
        label = f"Show more of {printable(display_name(folder))}"
        description = f"{counted(left, noun)} left"
        count = position + max(position, _PAGE)
        groups: set[Group] = {entry.group for entry in self.entries[first_entry:]} or {"models"}
        for group in sorted(groups):
            self.next_pages.append(
                NextPage(_page_id(folder, noun), count, label, description, group, len(self.entries))
            )


def _page_id(folder: Path, noun: str) -> str:
    return f"{noun} {folder.absolute().as_uri()}"


def _weight_names(names: list[str]) -> list[str]:
    """The indexes first."""
    indexes = [name for name in names if formats.is_shard_index(name)]
    weights = [name for name in names if name.lower().endswith(formats.WEIGHT_SUFFIXES)]
    return sorted(indexes, key=natural_order) + sorted(weights, key=natural_order)
