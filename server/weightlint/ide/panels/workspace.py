"""The side bar's list of the workspace's models, adapters and tokenizers.

Each look at a network disk takes milliseconds, so only the rows that are listed are read. Once a screenful has been,
a crowded folder is cut short by a row that asks for its next page.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from weightlint import formats, tokenizer
from weightlint.api.inspection import facts, headline, summarize
from weightlint.code.settings import settings_for
from weightlint.code.workspace import MAX_FOLDERS
from weightlint.formats.names import NUMBERED_SHARD, TRAINING_STEMS, display_name
from weightlint.ide.panels import request
from weightlint.ide.views.entries import Entry, Group, is_broken, read_tokenizer, read_weights
from weightlint.runtime import progress
from weightlint.runtime.walk import Listing, is_ignored, list_folder
from weightlint.tokenizer.folder import has_tokenizer_name
from weightlint.wording import counted, printable

#: How many weight files are read before any folder is cut short: for the side bar, and for a list to choose from.
_SCREENFUL = 40
_CHOICES = 2000
#: A folder shows this many of its models in any case, and is not cut short for the sake of this few.
_FIRST_FEW = 3
_LAST_FEW = 10
#: The least that a next page adds. It also adds as many as there were, so that any row is a few clicks away.
_PAGE = 20
#: A data set's subfolders hold no models, and must not use up the search.
_MOST_SUBFOLDERS = 1000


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
    entries: list[Entry] = []
    next_pages: list[NextPage] = []
    seen: set[Path] = set()  # One root may lie inside another.
    truncated = False
    for root in roots:
        top = root.parent if len(roots) > 1 else root
        search = _Search(root, top, shown, budget, entries, next_pages, seen)
        search.add_folder(root, search.real_root)
        truncated |= search.folders_listed > MAX_FOLDERS
    return Catalog(entries, next_pages, truncated)


class _Search:
    """A walk of one root, depth first, that adds to `entries` and `next_pages`."""

    def __init__(
        self,
        root: Path,
        top: Path,
        shown: Mapping[str, int],
        budget: int,
        entries: list[Entry],
        next_pages: list[NextPage],
        seen: set[Path],
    ) -> None:
        self.root = root
        self.real_root = Path(os.path.realpath(root))
        self.top = top
        self.settings = settings_for(Path(os.path.abspath(root)))
        self.shown = shown
        self.files_left = budget
        self.folders_listed = 0
        self.entries = entries
        self.next_pages = next_pages
        self.seen = seen

    def add_folder(self, folder: Path, real: Path) -> None:
        if real in self.seen:
            return
        self.seen.add(real)
        self.folders_listed += 1
        if self.folders_listed > MAX_FOLDERS:
            return
        progress.report("Listing models", self.folders_listed, 0)
        try:
            listing = list_folder(folder)
        except OSError:
            return
        if folder == self.root or not listing.belongs_to_tool:
            self._add_files(folder, self._included(folder, listing.names))
            self._add_subfolders(folder, real, listing)

    def _included(self, folder: Path, names: list[str]) -> list[str]:
        if self.settings.exclude:
            names = [name for name in names if not self.settings.excludes(folder / name)]
        return names

    def _add_files(self, folder: Path, names: list[str]) -> None:
        """A model folder speaks for its weights, and an index for its shards."""
        if has_tokenizer_name(names) and tokenizer.is_tokenizer_folder(folder):
            self.entries.append(read_tokenizer(folder, self.top))
        stored = _weight_names(names)
        covered: set[str] = set()
        is_model = bool(stored or "model_index.json" in names) and formats.is_model_folder(folder)
        if is_model:
            covered |= self._add_weights(folder)

        first_entry = len(self.entries)
        shard_sets: set[str] = set()
        files_read = 0
        for position, name in enumerate(stored):
            path = folder / name
            if str(path) in covered:
                continue
            if self._is_page_full(folder, "file", position, files_read):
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
            covered |= self._add_weights(path)
            files_read += 1

    def _add_weights(self, path: Path) -> frozenset[str]:
        weights = read_weights(path, self.top)
        self.files_left -= weights.file_count
        if weights.entry:
            self.entries.append(weights.entry)
        return weights.covered

    def _add_subfolders(self, folder: Path, real: Path, listing: Listing) -> None:
        names = sorted(self._included(folder, listing.folders), key=_natural_order)
        first_entry = len(self.entries)
        with_models = 0
        for position, name in enumerate(names):
            left = len(names) - position
            if left > _LAST_FEW and self._is_page_full(folder, "folder", position, with_models):
                self._add_next_page(folder, "folder", position, left, first_entry)
                return
            target = real / name
            if name in listing.links:
                target = Path(os.path.realpath(target))
                if not self._leads_elsewhere(target):
                    continue
            before = len(self.entries)
            self.add_folder(folder / name, target)
            if len(self.entries) > before:
                with_models += 1

    def _leads_elsewhere(self, target: Path) -> bool:
        """Whether a link is the only way to its folder. One that leads upwards would take in the whole disk."""
        if self.real_root.is_relative_to(target):
            return False
        if not target.is_relative_to(self.real_root):
            return True
        inside = target.relative_to(self.real_root)
        return any(map(is_ignored, inside.parts)) or self.settings.excludes(self.root / inside)

    def _is_page_full(self, folder: Path, noun: Literal["file", "folder"], position: int, listed: int) -> bool:
        is_enough = self.files_left <= 0 and listed >= _FIRST_FEW
        is_data_set = noun == "folder" and position >= _MOST_SUBFOLDERS
        return (is_enough or is_data_set) and position >= self.shown.get(_page_id(folder, noun), 0)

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
    return sorted(indexes, key=_natural_order) + sorted(weights, key=_natural_order)


def _natural_order(name: str) -> str:
    """A sort key that ignores letter case, and puts `checkpoint-20` before `checkpoint-100`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower())
