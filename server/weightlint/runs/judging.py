"""Whether a load that a run saw is a fault. `matching/` gives the cause and the repair."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from weightlint.matching.comparison import Keys, compare
from weightlint.matching.key_rules import Rule
from weightlint.matching.key_templates import summary
from weightlint.matching.optimizers import optimizer_misfit
from weightlint.matching.partial_loads import PartialLoad
from weightlint.matching.repair.diagnosis import Diagnosis, diagnose
from weightlint.matching.repair.heads import is_head
from weightlint.matching.target import Shape, Target
from weightlint.records import Severity
from weightlint.runs.verdict import Verdict
from weightlint.watch.facts import Load, OptimizerLoad, Parameter
from weightlint.wording import counted, listed, quoted


def judge_load(load: Load, file: str) -> Verdict | None:
    """`file` is the load's, as the user would write it."""
    return _Judge(load, quoted(file) if file else "The stream").verdict()


def judge_optimizer(load: OptimizerLoad) -> Verdict | None:
    names = iter(load["names"])
    groups = [[(next(names) or "", tuple(shape)) for shape in group] for group in load["groups"]]
    misfit = optimizer_misfit(groups, [list(map(_shape, group)) for group in load["saved_groups"]])
    if not misfit:
        return None
    if misfit.fails_at_load and load["was_caught"]:
        return Verdict("optimizer-mismatch", "warning", f"The optimizer starts afresh. {misfit.message}", load["stack"])
    return Verdict("optimizer-mismatch", "error", misfit.message, load["stack"])


def has_value_from_a_file(parameter: Parameter) -> bool:
    return parameter["origin"] in ("this", "earlier", "later")


def target_of(load: Load) -> Target:
    shapes: dict[str, Shape | None] = {}
    for parameter in load["parameters"]:
        shapes.update(dict.fromkeys(parameter["names"], _shape(parameter["shape"])))
    shapes.update({name: tuple(shape) for name, shape in load["buffers"].items()})
    ties = tuple(tuple(parameter["names"]) for parameter in load["parameters"] if len(parameter["names"]) > 1)
    optional = frozenset(name for name in load["buffers"] if name.endswith("num_batches_tracked"))
    return Target(shapes, ties, optional, class_name=load["model"])


def takes_keys_plainly(load: Load) -> bool:
    """Whether the call did just what the keys that it was given foretell. A model's own hooks may do otherwise."""
    if load["given"] is None:
        return False
    comparison = compare(_keys(load["given"]), target_of(load))
    if not load["is_fatal"] and (comparison.shape_mismatches or (load["is_strict"] and not comparison.fits)):
        return False
    filled = [parameter for parameter in load["parameters"] if parameter["origin"] == "this"]
    return all(load["given"].keys() & set(parameter["names"]) for parameter in filled)


def rules_of(load: Load) -> list[str]:
    """The rules that do to the file's keys what the code did: pick an entry, and change a prefix."""
    rules = [Rule("select", ".".join(load["entry"]))] if load["entry"] else []
    old, new = _changed_prefix(load["parameters"])
    if old:
        rules.append(Rule("strip", old))
    if new:
        rules.append(Rule("prefix", new))
    return list(map(str, rules))


class _Judge:
    def __init__(self, load: Load, file: str) -> None:
        self.load = load
        self.file = file
        self.model = quoted(load["model"])
        self.target = target_of(load)
        self.total = len(load["parameters"])
        self.loaded = self._with_origin("this", "overwritten")
        self.unfilled = self._with_origin("initial", "earlier")

    def verdict(self) -> Verdict | None:
        if self.load["is_fatal"]:
            return self._refused()
        if overwritten := self._overwritten():
            return overwritten
        if self.load["kind"] == "none":
            return self._nothing_loaded()
        if not self.unfilled:
            return self._deeper_file()
        if not self.loaded:
            is_superseded = 2 * len(self.unfilled) < self.total
            is_for_another_model = self.load["file_is_used"] and not self._partial.repaired
            return None if is_superseded or is_for_another_model else self._nothing_loaded()
        if severity := self._partial.severity():
            return self._explained(self._count(), self._partial.fault, severity)
        return self._deeper_file()

    # Faults

    def _refused(self) -> Verdict | None:
        diagnosis = diagnose(_keys(self.load["given"] or {}), self.target)
        if not diagnosis.causes:
            return None
        return self._explained(f"{self.file} does not fit {self.model}.", diagnosis, "error")

    def _overwritten(self) -> Verdict | None:
        lost = self._with_origin("overwritten")
        if not lost or (2 * len(lost) < len(self.loaded) and 2 * _elements(lost) < _elements(self.loaded)):
            return None
        if is_head(_names(lost)) and len(lost) < len(self.loaded):
            return None
        message = (
            f"{self.file} was loaded into {self.model}, but then {len(lost):,} of the "
            f"{counted(len(self.loaded), 'parameter')} that it gave were overwritten: {summary(_names(lost))}. "
            "Initialize the model before the load, or only its new layers."
        )
        return Verdict("weights-not-loaded", "error", message, self.load["overwritten_at"] or self.load["stack"])

    def _nothing_loaded(self) -> Verdict:
        lead = f"None of the {counted(self.total, 'parameter')} of {self.model} got a value from {self.file}"
        if self.load["given"] and not self.load["is_strict"]:
            lead += ", and `strict=False` hides it"
        if self._diagnosis.causes and not self._fits_as_it_is:
            return self._explained(f"{lead}.", self._diagnosis, "error")
        where = "".join(f"[{key!r}]" for key in self.load["entry"])
        fact = f"Its entry {quoted(where)} fits the model" if where else "The file fits the model"
        if self.load["given"] is not None:
            cause = "but this call was given none of its tensors. Check the key or the filter that picks them."
        elif self.load["file_is_used"]:
            cause = "and went into another model of this class. Use that one, or load this one too."
        else:
            cause = "but no load gave it to this one. Check for a skipped branch, or a load into a copy."
        return Verdict("weights-not-loaded", "error", f"{lead}. {fact}, {cause}", self.load["stack"])

    def _deeper_file(self) -> Verdict | None:
        if not self._partial.leaves_layers_unused():
            return None
        return self._explained(
            f"{self.model} takes only some of the layers of {self.file}.", self._diagnosis, "warning"
        )

    # What the file had to offer

    @cached_property
    def _leftovers(self) -> Keys:
        """The file's tensors that the model did not get, named as the code handed them over where it did."""
        given = _keys(self.load["given"] or {})
        filled = {name for parameter in self.loaded for name in parameter["names"]}
        refused = {key: shape for key, shape in given.items() if self.target.shapes.get(key, ()) != shape}
        if any(shape is not None for shape in refused.values()) and self.load["kind"] == "call":
            return refused
        old, new = _changed_prefix(self.loaded)
        unused = self.load["unused"].items()
        renamed = {new + key.removeprefix(old): tuple(shape) for key, shape in unused if key.startswith(old)}
        return {key: shape for key, shape in renamed.items() if key not in filled}

    @cached_property
    def _source(self) -> Keys:
        filled = [name for parameter in self.loaded for name in parameter["names"]]
        if self.loaded:
            filled += self.load["buffers"]
        return {name: self.target.shapes[name] for name in filled} | dict(self._leftovers)

    @cached_property
    def _partial(self) -> PartialLoad:
        loaded, unfilled, random = map(_names, (self.loaded, self.unfilled, self._with_origin("initial")))
        return PartialLoad(self.target, loaded, unfilled, random, self._leftovers, self._source)

    @property
    def _diagnosis(self) -> Diagnosis:
        return self._partial.diagnosis

    @property
    def _fits_as_it_is(self) -> bool:
        most_match = 2 * self._diagnosis.comparison.matched > min(self.total, len(self._source))
        return most_match and not self._partial.repaired

    # Words

    def _count(self) -> str:
        return (
            f"Only {len(self.loaded):,} of the {self.total:,} parameters of {self.model} got values from {self.file}."
        )

    def _explained(self, lead: str, diagnosis: Diagnosis, severity: Severity) -> Verdict:
        sentences = [lead, *(cause.message for cause in diagnosis.causes[:2])]
        if diagnosis.rules:
            sentences.append(f"Repair: {listed(map(quoted, diagnosis.rules))}.")
        code = diagnosis.causes[0].code if diagnosis.causes else "weights-not-loaded"
        return Verdict(code, severity, " ".join(sentences), self.load["stack"])

    def _with_origin(self, *origins: str) -> list[Parameter]:
        return [parameter for parameter in self.load["parameters"] if parameter["origin"] in origins]


def _changed_prefix(parameters: list[Parameter]) -> tuple[str, str]:
    """What the code took off the front of each key that it loaded, and what it put there."""
    changes = set()
    for parameter in parameters:
        if len(parameter["keys"]) == len(parameter["names"]) == 1:
            changes.add(_prefix_change(parameter["keys"][0], parameter["names"][0]))
    return changes.pop() if len(changes) == 1 else ("", "")


def _prefix_change(key: str, name: str) -> tuple[str, str]:
    old, new = key.split("."), name.split(".")
    while old and new and old[-1] == new[-1]:
        old.pop()
        new.pop()
    return "".join(f"{part}." for part in old), "".join(f"{part}." for part in new)


def _keys(given: Mapping[str, Any]) -> Keys:
    """JSON has made lists of the shapes."""
    return {key: _keys(value) if isinstance(value, dict) else _shape(value) for key, value in given.items()}


def _shape(sizes: Iterable[int] | None) -> Shape | None:
    return None if sizes is None else tuple(sizes)


def _names(parameters: list[Parameter]) -> list[str]:
    return [parameter["names"][0] for parameter in parameters]


def _elements(parameters: list[Parameter]) -> int:
    return sum(math.prod(parameter["shape"] or ()) for parameter in parameters)
