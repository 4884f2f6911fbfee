"""The fit panel. It asks again at each keystroke in its rules, and whenever a file changes."""

import itertools
import pickle
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from weightlint import formats
from weightlint.api import conversion
from weightlint.api.fitting import Pair, read_source, read_target
from weightlint.formats.checkpoint import Checkpoint
from weightlint.ide.panels import request
from weightlint.ide.panels.targets import new_file
from weightlint.ide.views import Tone, TreePage, TreeQuery, Written
from weightlint.ide.views.tree import Column, Tree
from weightlint.matching import snippets
from weightlint.matching.comparison import Keys, compare, keys_of
from weightlint.matching.key_rules import parse
from weightlint.matching.key_templates import template
from weightlint.matching.target import Target
from weightlint.matching.targets import loading
from weightlint.records import Finding, WeightlintError
from weightlint.runtime import store
from weightlint.runtime.cache import cached
from weightlint.wording import counted, printable, quoted, shape_text

_TONES: dict[str, Tone] = {
    "matched": "good",
    "tied": "good",
    "optional": "muted",
    "passed over": "muted",
    "unexpected": "warning",
    "missing": "error",
    "mismatched": "error",
    "unloadable": "error",
}


@dataclass(frozen=True)
class Repair:
    title: str
    rules: Sequence[str]
    #: The first few that are new.
    preview: str
    certain: bool


@dataclass(frozen=True)
class FitSummary:
    fits: bool
    counts: str
    findings: Sequence[Finding]
    repairs: Sequence[Repair]
    #: What "Copy as Python" copies, and the file that "Convert…" proposes.
    python: str
    out: Path | None = None
    #: What is wrong with the rules. The rest is about those before the faulty one.
    problem: str | None = None
    sizes_unchecked: bool = False


@request
def run(uri: Path, name: str, source: str | Path | None = None) -> str:
    """Runs `name` in the user's file, and returns a key to the model that it made.

    The other requests take the key, so that neither a changed file nor a restored panel runs anything.
    """
    root = read_source(source).root if source else None
    target = loading.run_target(uri, name, keys_of(root or {}))
    key = uuid.uuid4().hex
    store.save(("model", key), pickle.dumps(target))
    return key


@request
def summary(uri: str | Path, target: str | Path, rules: list[str], model: str | None = None) -> FitSummary:
    pair, problem = _pair(uri, target, tuple(rules), model)
    report, known = pair.report(), list(map(str, pair.rules))
    title = "Apply the repair" if report.fits_with_rules else "Apply the partial repair"
    suggested = pair.for_people(report.suggested_rules)
    repairs = [_repair(title, suggested, known, True)] if suggested else []
    repairs += [
        _repair("Try", pair.for_people(possible), [*known, *suggested], False) for possible in report.possible_rules
    ]
    if report.fits and report.strict_rules:
        copies = pair.for_people(report.strict_rules)
        repairs.append(_repair("Copy tied weights, for a strict load", copies, known, True))
    if pair.source.adapter_config:
        python = snippets.adapted_code(str(uri), None if model else str(target))
    else:
        python = snippets.loading_code(str(uri), pair.rules, strict=report.fits)
    out = new_file(uri, "converted") if isinstance(uri, Path) else None
    return FitSummary(
        report.fits, report.counts(), report.findings, repairs, python, out, problem, report.sizes_unchecked
    )


@request
def tree(
    uri: str | Path, target: str | Path, rules: list[str], query: TreeQuery, misfits: bool, model: str | None = None
) -> TreePage:
    """Both sides in one tree, so that a key and its counterpart share a row; with `misfits`, only those."""
    return _aligned(uri, target, tuple(rules), model, misfits).page(query)


@request
def convert(uri: Path, out: Path, rules: list[str], replace: bool = False) -> Written:
    done = conversion.convert_weights(uri, out, _written(rules), replace)
    return Written(out, done.sentence(quoted(out.name)), done.findings)


def _written(lines: Sequence[str]) -> list[str]:
    return [line.strip() for line in lines if line.strip()]


def _repair(title: str, rules: Sequence[str], known: Sequence[str], certain: bool) -> Repair:
    old = set(known)
    new = [rule for rule in rules if rule not in old]
    more = f"  and {counted(len(new) - 3, 'more rule')}" if len(new) > 3 else ""
    return Repair(title, rules, printable("  ".join(new[:3])) + more, certain)


@cached(4)
def _pair(uri: str | Path, target: str | Path, lines: tuple[str, ...], model: str | None) -> tuple[Pair, str | None]:
    """A rule that is half typed must not empty the panel, so the rules before it stand."""
    source = read_source(uri)
    wanted = _target(target, model, source)
    rules, problem = [], None
    try:
        for line in _written(lines):
            rules += parse(line)
    except WeightlintError as error:
        problem = str(error)
    for usable in (rules, rules[:-1]):
        try:
            (pair := Pair(source, wanted, usable)).sides()
            return pair, problem
        except WeightlintError as error:
            problem = problem or str(error)
    return Pair(source, wanted), problem


def _target(target: str | Path, model: str | None, source: Checkpoint) -> Target:
    if model is None:
        return read_target(formats.existing(target), source)
    if not (kept := store.load(("model", model))):
        raise WeightlintError("The model that your code made is no longer at hand. Run it again.")
    made: Target = pickle.loads(kept)  # Written by `run`, never a user's file.
    return made


@dataclass(frozen=True)
class _Aligned:
    keys: Keys
    target: Target
    misfits: bool

    @cached_property
    def states(self) -> dict[str, str]:
        comparison = compare(self.keys, self.target)
        states = {name: "matched" if name in self.keys else "optional" for name in self.target.shapes}
        kinds = {
            "passed over": [name for name in self.keys if self.target.ignores(name)],
            "missing": comparison.missing,
            "tied": comparison.tied,
            "mismatched": [mismatch.name for mismatch in comparison.shape_mismatches],
            "unloadable": list(comparison.unloadable),
            "unexpected": comparison.unexpected,
        }
        for kind, names in kinds.items():
            states.update(dict.fromkeys(names, kind))
        return {name: kind for name, kind in states.items() if not self.misfits or _TONES[kind] in ("warning", "error")}

    @cached_property
    def tree(self) -> Tree:
        sides = self.keys, self.target.shapes
        return Tree({name: (kind, *(_cell(side, name) for side in sides)) for name, kind in self.states.items()})

    def page(self, query: TreeQuery) -> TreePage:
        columns = [_side("Source", self.keys), _side("Target", self.target.shapes)]
        columns.append(Column("State", 22, self.states.__getitem__, self._tally, self.states.__getitem__))
        return self.tree.page(query, columns, lambda name: _TONES[self.states[name]])

    def _tally(self, names: Sequence[str]) -> str:
        kinds = list(map(self.states.__getitem__, names))
        return ", ".join(f"{kinds.count(kind):,} {kind}" for kind in reversed(_TONES) if kind in kinds)


@cached(2)
def _aligned(uri: str | Path, target: str | Path, lines: tuple[str, ...], model: str | None, misfits: bool) -> _Aligned:
    return _Aligned(*_pair(uri, target, lines, model)[0].sides(), misfits)


def _side(title: str, side: Keys) -> Column:
    def total(names: Sequence[str]) -> str:
        present = [name for name in names if name in side]
        is_one_key = len(present) == len(names) and all(template(name) == template(names[0]) for name in names)
        return _cell(side, names[0]) if is_one_key or not present else counted(len(present), "key")

    width = max(len(_cell(side, name)) for name in ["", *itertools.islice(side, 500)])
    return Column(title, max(width, len("1,000 keys")), lambda name: _cell(side, name), total)


def _cell(side: Keys, name: str) -> str:
    if name not in side:
        return "—"
    shape = side[name]
    if isinstance(shape, tuple):
        return shape_text(shape)
    if isinstance(shape, Mapping):
        return counted(len(shape), "entry", "entries")
    return "not a tensor"
