"""How far an examination goes, and what it gives."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from weightlint.records import Finding
from weightlint.wording import counted, listed, quoted


class Effort(NamedTuple):
    #: Whether it may wait for a library to build the model.
    waits: bool
    #: How many tensors have their values sampled. None reads every value of every tensor.
    sampled_tensors: int | None
    loads_tokenizer: bool = True


#: For a hover or a row. It uses a build that is remembered, and else the headers.
GLANCE = Effort(waits=False, sampled_tensors=4, loads_tokenizer=False)
USUAL = Effort(waits=True, sampled_tensors=1024)
EVERY_VALUE = Effort(waits=True, sampled_tensors=None)


class Change(NamedTuple):
    """A new value for one setting of a config."""

    #: The keys that lead to it, such as `("text_config", "vocab_size")`.
    keys: tuple[str, ...]
    old: Any
    new: Any

    @property
    def name(self) -> str:
        return quoted(".".join(self.keys))


#: Changes that are made together.
Correction = tuple[Change, ...]


def in_words(correction: Correction) -> str:
    """As a remedy, and as the title of a quick fix."""
    steps = []
    for change in correction:
        if isinstance(change.old, list) and isinstance(change.new, list):
            steps.append(f"{change.name} to {counted(len(change.new), 'entry', 'entries')}")
        else:
            steps.append(f"{change.name} to {quoted(json.dumps(change.new))}")
    return f"Set {listed(steps)}"


@dataclass(frozen=True)
class JudgedLoad:
    """What a model's keys and shapes were compared with."""

    path: str
    #: The name of the file or shard index that the library would pick.
    file: str
    #: The class that the library would build. Empty where the headers alone were used.
    model: str = ""
    #: The library and its version, such as `transformers 5.27.0`; else `headers`.
    judge: str = "headers"
    #: Why no library was used.
    reason: str = ""


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    #: One for a model or an adapter, and one for each component of a pipeline.
    loads: tuple[JudgedLoad, ...] = ()
    #: For a finding in a JSON file, the changes to that file that the tensors prove.
    corrections: Mapping[Finding, Correction] = field(default_factory=dict)
    #: The findings that matter only to a class with the saved model's head, or to generation.
    about_the_head: frozenset[Finding] = frozenset()

    def __add__(self, other: "Verdict") -> "Verdict":
        corrections = {**self.corrections, **other.corrections}
        about_the_head = self.about_the_head | other.about_the_head
        return Verdict(self.findings + other.findings, self.loads + other.loads, corrections, about_the_head)

    def on_the_head(self) -> "Verdict":
        return replace(self, about_the_head=frozenset(self.findings))

    @staticmethod
    def of(*findings: Finding) -> "Verdict":
        return Verdict(findings)


def loads_in_words(loads: Iterable[JudgedLoad]) -> list[str]:
    """A sentence for each way in which loads were judged."""
    groups: dict[tuple[str, str], list[JudgedLoad]] = {}
    for load in loads:
        groups.setdefault((load.judge, load.reason), []).append(load)
    sentences = []
    for (judge, reason), group in groups.items():
        first = group[0]
        if first.model and len(group) == 1:
            sentences.append(f"Compared {quoted(first.file)} with {quoted(first.model)}, as {judge} builds it.")
        elif first.model:
            sentences.append(f"Compared {counted(len(group), 'folder')} with the models that {judge} builds.")
        else:
            subject = quoted(first.file) if len(group) == 1 else counted(len(group), "folder")
            sentences.append(f"Judged {subject} by headers alone: {reason}.")
    return sentences
