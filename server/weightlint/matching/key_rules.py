"""Rules that move a checkpoint's keys, on a tree read from a file or on any mapping."""

import itertools
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import translate
from typing import Any, NamedTuple

from weightlint.formats.checkpoint import Node, Tensor
from weightlint.matching.entries import ancestors, entries_of, leaves, top_entries
from weightlint.records import Finding, UsageError, WeightlintError
from weightlint.wording import listed, quoted

#: What follows each verb.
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
    """One change to a checkpoint's keys, such as `strip:module.`."""

    verb: str
    old: str
    new: str = ""

    def __str__(self) -> str:
        if self.new:
            return f"{self.verb}:{self.old}={self.new}"
        return f"{self.verb}:{self.old}"


class Applied(NamedTuple):
    """A checkpoint's entries after some rules."""

    entries: Entries
    #: The rules that matched no key.
    idle: list[Rule]

    def findings(self, path: str) -> list[Finding]:
        findings = []
        for rule in self.idle:
            findings.append(Finding("unused-rule", "warning", f"The rule {quoted(rule)} matches no key.", path))
        return findings


def parse(texts: str | Iterable[str]) -> list[Rule]:
    """Rules as the user writes them. It raises `UsageError` for a malformed one."""
    if isinstance(texts, str):
        return [_parse(texts)]
    return list(map(_parse, texts))


def _parse(text: str) -> Rule:
    verb, _, old = text.partition(":")
    verb = verb.strip().lower()
    if verb not in FORMS:
        forms = [f"`{verb}:{form}`" for verb, form in FORMS.items()]
        raise UsageError(f"{quoted(text)} is not a rule. Write {listed(forms, len(forms), 'or')}.")
    new = ""
    takes_two_names = "=" in FORMS[verb]
    if takes_two_names:
        old, _, new = old.partition("=")
    if not old or (takes_two_names and not new):
        raise UsageError(f"{quoted(text)} is incomplete. Write `{verb}:{FORMS[verb]}`.")
    if old.endswith(".", 1) and new.endswith(".", 1):
        old, new = old[:-1], new[:-1]  # Written with their dots, as `strip` wants its prefix.
    if "*" in new and old.split(".").count("*") < new.split(".").count("*"):
        raise UsageError(f"In {quoted(text)}, the new name has a `*` for which the old one has none.")
    return Rule(verb, old, new)


def literal(name: str) -> str:
    """The glob that matches this name alone."""
    return _GLOB_MARK.sub(r"[\g<0>]", name)


def prefix_change(old: str, new: str) -> Rule:
    """The rule that puts one prefix in place of another. Each ends in its dot, or is empty."""
    if not new:
        return Rule("strip", old)
    if not old:
        return Rule("prefix", new)
    return Rule("rename", old[:-1], new[:-1])


def tensors_of(entries: Mapping[Any, Any]) -> dict[str, Tensor]:
    """Every tensor at any depth, under its dotted name."""
    return _distinct([(name, value) for name, value in leaves(entries) if isinstance(value, Tensor)])


def apply(rules: Sequence[Rule], state: Node | Mapping[Any, Any]) -> Applied:
    """Applies the rules in order. A nested entry stays whole until a rule reaches into it, and is then laid flat."""
    entries = _with_text_keys(top_entries(state))
    idle = []
    for kind, group in itertools.groupby(rules, _kind):
        batch = list(group)
        if kind in ("strip", "copy", "rename", "rename layers"):
            entries = _flattened_towards(entries, batch)
        if kind == "rename":
            entries, unused = _rename(entries, batch)
            idle += unused
            continue
        for rule in batch:
            changed = _STEPS[kind](entries, rule)
            if changed is None:
                idle.append(rule)
            else:
                entries = changed
    return Applied(entries, idle)


def _kind(rule: Rule) -> str:
    if rule.verb == "rename" and ".*." in f".{rule.old}.":
        return "rename layers"
    return rule.verb


def _with_text_keys(entries: Mapping[Any, Any]) -> Entries:
    if set(map(type, entries)) <= {str}:
        return dict(entries)
    return _distinct([(str(key), value) for key, value in entries.items()])


def _distinct(pairs: list[tuple[str, Any]]) -> Entries:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        counts = Counter(name for name, _ in pairs)
        clashes = sorted(name for name in counts if counts[name] > 1)
        raise RuleError(f"Two keys would both be named {listed(map(quoted, clashes))}. Drop or rename one first.")
    return entries


def _flattened_towards(entries: Entries, rules: list[Rule]) -> Entries:
    """With the nested entries that these rules reach into laid flat."""
    nested = {key for key, value in entries.items() if type(value) not in (tuple, Tensor) and entries_of(value)}
    reached: set[str] = set()
    if nested:
        for rule in rules:
            reached |= nested.intersection(ancestors(rule.old))
    if not reached:
        return entries
    pairs: list[tuple[str, Any]] = []
    for key, value in entries.items():
        if key in reached:
            pairs += leaves({key: value})
        else:
            pairs.append((key, value))
    return _distinct(pairs)


def _select(entries: Entries, rule: Rule) -> Entries:
    for key in reversed(list(ancestors(rule.old))):
        inner = entries_of(entries.get(key))
        if inner is None:
            continue
        if rest := rule.old[len(key) + 1 :]:
            return _select(_with_text_keys(inner), Rule("select", rest))
        return _with_text_keys(inner)
    if rule.old in entries:
        raise RuleError(f"{quoted(rule.old)} is one value, not a nested entry, so it cannot be selected.")
    prefix = f"{rule.old}."
    selected = {key.removeprefix(prefix): value for key, value in entries.items() if key.startswith(prefix)}
    if selected:
        return selected
    choices = dict.fromkeys(key.partition(".")[0] for key in entries)
    raise RuleError(f"There is no {quoted(rule.old)} to select, only {listed(map(quoted, choices), 8) or 'nothing'}.")


def _strip(entries: Entries, rule: Rule) -> Entries | None:
    if not any(key.startswith(rule.old) for key in entries):
        return None
    return _distinct([(key.removeprefix(rule.old), value) for key, value in entries.items()])


def _prefix(entries: Entries, rule: Rule) -> Entries | None:
    prefixed = {}
    for key, value in entries.items():
        if key:
            prefixed[rule.old + key] = value
        else:  # A file of one tensor, which has no name.
            prefixed[rule.old.removesuffix(".")] = value
    return prefixed or None


def _copy(entries: Entries, rule: Rule) -> Entries | None:
    keys = [rule.old]
    if rule.old not in entries:
        keys = [key for key in entries if key.startswith(f"{rule.old}.")]
    if not keys:
        return None
    for key in keys:
        entries.setdefault(rule.new + key.removeprefix(rule.old), entries[key])
    return entries


def _drop(entries: Entries, rule: Rule) -> Entries | None:
    if rule.old in entries and not _GLOB_MARK.search(rule.old):
        del entries[rule.old]
        return entries
    matches = re.compile(translate(rule.old)).match
    kept = []
    has_dropped = False
    for key, value in entries.items():
        if matches(key):
            has_dropped = True
        elif entries_of(value) and any(matches(name) for name, _ in leaves({key: value})):
            has_dropped = True
            kept += [(name, leaf) for name, leaf in leaves({key: value}) if not matches(name)]
        else:
            kept.append((key, value))
    return _distinct(kept) if has_dropped else None


def _rename(entries: Entries, rules: list[Rule]) -> tuple[Entries, list[Rule]]:
    """The renamed entries, and the rules that matched no key.

    Each key goes only through the rules that concern it, so that a rule for each layer costs no more than one.
    """
    positions_by_name: dict[str, list[int]] = {}
    for position, rule in enumerate(rules):
        positions_by_name.setdefault(rule.old, []).append(position)
    lengths = sorted(set(map(len, positions_by_name)))
    end = len(rules)

    def next_rule(key: str, after: int) -> int:
        """The position of the first later rule that names this key or one of its ancestors."""
        first = end
        for length in lengths:
            positions = positions_by_name.get(key[:length])
            if positions and positions[-1] > after and key[length : length + 1] in ("", "."):
                first = min(first, positions[bisect_right(positions, after)])
        return first

    used = set()
    pairs = []
    for key, value in entries.items():
        position = next_rule(key, -1)
        while position < end:
            used.add(position)
            key = rules[position].new + key.removeprefix(rules[position].old)
            position = next_rule(key, position)
        pairs.append((key, value))
    return _distinct(pairs), [rule for position, rule in enumerate(rules) if position not in used]


def _rename_layers(entries: Entries, rule: Rule) -> Entries | None:
    """Each `*` of the old name stands for a layer number, which the new name's takes over."""
    old_parts = [r"([0-9]+|\*)" if part == "*" else re.escape(part) for part in rule.old.split(".")]
    matches = re.compile(r"\.".join(old_parts) + "(?![^.])").match
    if not any(map(matches, entries)):
        return None
    new_parts = rule.new.replace("{", "{{").replace("}", "}}").split(".")
    new_format = ".".join("{}" if part == "*" else part for part in new_parts)
    pairs = []
    for key, value in entries.items():
        if match := matches(key):
            key = new_format.format(*match.groups()) + key[match.end() :]
        pairs.append((key, value))
    return _distinct(pairs)


#: Each gives the new entries, or None where the rule matches no key.
_STEPS = {
    "rename layers": _rename_layers,
    "select": _select,
    "strip": _strip,
    "prefix": _prefix,
    "copy": _copy,
    "drop": _drop,
}
