"""Rules that move a checkpoint's keys, on a tree read from a file or on any mapping."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import translate
from typing import Any, NamedTuple

from weightlint.formats.checkpoint import Branch, Node, Tensor
from weightlint.records import Finding, UsageError, WeightlintError
from weightlint.wording import listed, quoted

FORMS = {
    "select": "KEY",
    "strip": "PREFIX",
    "prefix": "PREFIX",
    "rename": "OLD=NEW",
    "copy": "OLD=NEW",
    "drop": "GLOB",
}
_GLOB_MARK = re.compile(r"[*?[]")

Entries = dict[str, Any]


class RuleError(WeightlintError):
    """Well-formed rules that cannot be applied to these keys."""


class Rule(NamedTuple):
    verb: str
    old: str
    new: str = ""

    def __str__(self) -> str:
        return f"{self.verb}:{self.old}={self.new}" if self.new else f"{self.verb}:{self.old}"


class Applied(NamedTuple):
    entries: Entries
    #: The rules that matched no key.
    idle: list[Rule]

    def findings(self, path: str) -> list[Finding]:
        return [
            Finding("unused-rule", "warning", f"The rule {quoted(rule)} matches no key.", path) for rule in self.idle
        ]


def parse(texts: str | Iterable[str]) -> list[Rule]:
    return [_parse(text) for text in ([texts] if isinstance(texts, str) else texts)]


def _parse(text: str) -> Rule:
    verb, _, argument = text.partition(":")
    if (verb := verb.strip().lower()) not in FORMS:
        forms = listed((f"`{verb}:{form}`" for verb, form in FORMS.items()), len(FORMS), "or")
        raise UsageError(f"{quoted(text)} is not a rule. Write {forms}.")
    has_two = "=" in FORMS[verb]
    old, _, new = argument.partition("=") if has_two else (argument, "", "")
    if not old or (has_two and not new):
        raise UsageError(f"{quoted(text)} is incomplete. Write `{verb}:{FORMS[verb]}`.")
    if old.endswith(".", 1) and new.endswith(".", 1):
        old, new = old[:-1], new[:-1]  # Written with their dots, as `strip` wants its prefix.
    if "*" in new and old.split(".").count("*") < new.split(".").count("*"):
        raise UsageError(f"In {quoted(text)}, the new name has a `*` for which the old one has none.")
    return Rule(verb, old, new)


def literal(name: str) -> str:
    """The glob that matches this name alone."""
    return _GLOB_MARK.sub(r"[\g<0>]", name)


def entries_of(value: object) -> Mapping[Any, Any] | None:
    """What a container holds; None for a leaf."""
    if isinstance(value, tuple):
        return value.children if isinstance(value, Branch) else None
    if isinstance(value, list):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else None


def leaves(entries: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every value at any depth, under its dotted name."""
    for key, value in entries.items():
        if (inner := entries_of(value)) is None:
            yield f"{prefix}{key}", value
        else:
            yield from leaves(inner, f"{prefix}{key}.")


def tensors_of(entries: Mapping[Any, Any]) -> dict[str, Tensor]:
    return _distinct([(name, value) for name, value in leaves(entries) if isinstance(value, Tensor)])


def apply(rules: Sequence[Rule], state: Node | Mapping[Any, Any]) -> Applied:
    """A nested entry stays whole until a rule reaches into it; its keys are then joined by dots."""
    top = entries_of(state)
    entries = {"": state} if top is None else _with_text_keys(top)
    idle = []
    for verb, run in itertools.groupby(rules, _kind):
        batch = list(run)
        if verb == "rename":
            entries, used = _rename(_opened(entries, [rule.old for rule in batch]), batch)
            idle += [rule for at, rule in enumerate(batch) if at not in used]
            continue
        if verb in ("strip", "copy", "rename layers"):
            entries = _opened(entries, [rule.old for rule in batch])
        for rule in batch:
            if (changed := _STEPS[verb](entries, rule)) is None:
                idle.append(rule)
            else:
                entries = changed
    return Applied(entries, idle)


def _kind(rule: Rule) -> str:
    return "rename layers" if rule.verb == "rename" and ".*." in f".{rule.old}." else rule.verb


def _with_text_keys(entries: Mapping[Any, Any]) -> Entries:
    if set(map(type, entries)) <= {str}:
        return dict(entries)
    return _distinct([(str(key), value) for key, value in entries.items()])


def _distinct(pairs: list[tuple[str, Any]]) -> Entries:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        names = sorted(name for name, _ in pairs)
        clashes = dict.fromkeys(first for first, second in itertools.pairwise(names) if first == second)
        raise RuleError(f"Two keys would both be named {listed(map(quoted, clashes))}. Drop or rename one first.")
    return entries


def ancestors(name: str) -> Iterator[str]:
    """`a`, `a.b` and `a.b.c`."""
    return itertools.accumulate(name.split("."), "{}.{}".format)


def _opened(entries: Entries, names: Iterable[str]) -> Entries:
    """With the nested entries that lie on the way to these names laid flat."""
    nested = {key for key, value in entries.items() if type(value) not in (tuple, Tensor) and entries_of(value)}
    reached = nested and nested.intersection(key for name in names for key in ancestors(name))
    if not reached:
        return entries
    parts = (leaves({key: value}) if key in reached else [(key, value)] for key, value in entries.items())
    return _distinct([pair for part in parts for pair in part])


def _select(entries: Entries, rule: Rule) -> Entries:
    for key in reversed(list(ancestors(rule.old))):
        if (inner := entries_of(entries.get(key))) is not None:
            rest = rule.old[len(key) + 1 :]
            return _select(_with_text_keys(inner), Rule("select", rest)) if rest else _with_text_keys(inner)
    if rule.old in entries:
        raise RuleError(f"{quoted(rule.old)} is one value, not a nested entry, so it cannot be selected.")
    start = len(rule.old) + 1
    if under := {key[start:]: value for key, value in entries.items() if key.startswith(f"{rule.old}.")}:
        return under
    there = dict.fromkeys(key.partition(".")[0] for key in entries)
    raise RuleError(f"There is no {quoted(rule.old)} to select, only {listed(map(quoted, there), 8) or 'nothing'}.")


def _strip(entries: Entries, rule: Rule) -> Entries | None:
    if not any(key.startswith(rule.old) for key in entries):
        return None
    return _distinct([(key.removeprefix(rule.old), value) for key, value in entries.items()])


def _prefix(entries: Entries, rule: Rule) -> Entries | None:
    return {rule.old + key if key else rule.old.removesuffix("."): value for key, value in entries.items()} or None


def _copy(entries: Entries, rule: Rule) -> Entries | None:
    keys = [rule.old] if rule.old in entries else [key for key in entries if key.startswith(f"{rule.old}.")]
    for key in keys:
        entries.setdefault(rule.new + key[len(rule.old) :], entries[key])
    return entries if keys else None


def _drop(entries: Entries, rule: Rule) -> Entries | None:
    if rule.old in entries and not _GLOB_MARK.search(rule.old):
        del entries[rule.old]
        return entries
    matches = re.compile(translate(rule.old)).match
    pairs, dropped = [], False
    for key, value in entries.items():
        parts = [(key, value)]
        if not matches(key) and entries_of(value) and any(matches(name) for name, _ in leaves({key: value})):
            parts = list(leaves({key: value}))
        kept = [part for part in parts if not matches(part[0])]
        pairs += kept
        dropped = dropped or len(kept) < len(parts)
    return _distinct(pairs) if dropped else None


def _rename(entries: Entries, rules: list[Rule]) -> tuple[Entries, set[int]]:
    """Takes each key through the rules that concern it, so that a rule for each layer costs no more than one."""
    positions: dict[str, list[int]] = {}
    for at, rule in enumerate(rules):
        positions.setdefault(rule.old, []).append(at)
    lengths = sorted({len(old) for old in positions})
    used, pairs = set(), []
    for key, value in entries.items():
        last = -1
        while True:
            following = len(rules)
            for length in lengths:
                if (found := positions.get(key[:length])) and found[-1] > last and key[length : length + 1] in ".":
                    following = min(following, found[bisect_right(found, last)])
            if following == len(rules):
                break
            used.add(last := following)
            key = rules[last].new + key[len(rules[last].old) :]
        pairs.append((key, value))
    return _distinct(pairs), used


def _rename_layers(entries: Entries, rule: Rule) -> Entries | None:
    """Each `*` of the old name stands for a layer number, which the new name's takes over."""
    old = r"\.".join(r"([0-9]+|\*)" if part == "*" else re.escape(part) for part in rule.old.split("."))
    new = ".".join("{}" if part == "*" else part.replace("{", "{{").replace("}", "}}") for part in rule.new.split("."))
    matches = re.compile(rf"{old}(?![^.])").match
    names = [new.format(*found.groups()) + key[found.end() :] if (found := matches(key)) else key for key in entries]
    return _distinct(list(zip(names, entries.values(), strict=True))) if any(map(matches, entries)) else None


_STEPS = {
    "rename layers": _rename_layers,
    "select": _select,
    "strip": _strip,
    "prefix": _prefix,
    "copy": _copy,
    "drop": _drop,
}
