"""Would these weights, or this adapter, load into that model?"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from weightlint import adapters, formats
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.formats.names import UNFROZEN_WEIGHTS
from weightlint.formats.tree import state_dict
from weightlint.matching.comparison import Keys, keys_of
from weightlint.matching.key_rules import Rule, apply, parse, tensors_of
from weightlint.matching.peft import bundle
from weightlint.matching.peft.fitting import aligned, fit_adapter
from weightlint.matching.repair.diagnosis import diagnose
from weightlint.matching.repair.renaming import condensed
from weightlint.matching.report import Fit
from weightlint.matching.target import Target
from weightlint.matching.targets import loading
from weightlint.records import Finding, UsageError, has_error, serious
from weightlint.runtime.files import AnyPath
from weightlint.wording import listed, quoted

_TRAINING_STATE = re.compile(r"optim|^opt|sched|^sch$|scaler|rng|callbacks|loops", re.IGNORECASE)


def fit(source: AnyPath, target: AnyPath, rules: Iterable[str] = ()) -> Fit:
    """`target` is a weight file, `last.pt:entry`, a model folder or its config, or `file.py:callable`, which is run."""
    return paired(source, target, rules).report()


def paired(source: AnyPath, target: AnyPath, rules: Iterable[str]) -> "Pair":
    """The two sides that `fit` compares, read from the disk."""
    given, checkpoint = parse(rules), read_source(source)
    code, entry = loading.callable_in(target), loading.entry_in(target)
    path = formats.existing((code or entry or [target])[0])
    if checkpoint.root is None:  # There is no point in building a model.
        return Pair(checkpoint, Target({}))
    if code:
        keys = keys_of(apply(given, checkpoint.root).entries)
        return Pair(checkpoint, loading.run_target(path, code[1], keys), given)
    if path.lower().endswith(".py"):
        raise UsageError(f"Name the class or function that makes the model, as in {quoted(f'{path}:Net')}.")
    if entry:
        return Pair(checkpoint, loading.entry_target(path, entry[1]), given, path)
    return Pair(checkpoint, read_target(path, checkpoint), given, path)


def read_target(path: AnyPath, source: Checkpoint) -> Target:
    """A file or folder as the target of this source."""
    if adapters.modules(source):
        # An adapter needs the layers' true sizes, which a quantized base's packed tensors hide.
        unquantized = loading.load_target(path, overrides=(("quantization_config", None),))
        if not has_error(unquantized.findings):
            return unquantized
    return loading.load_target(path)


def read_source(path: AnyPath) -> Checkpoint:
    return formats.read(formats.existing(path))


def damage(checkpoint: Checkpoint | Target) -> list[Finding]:
    """The faults that leave tensors unreadable. A pickle's code is no such fault, as it is never run."""
    return [one for one in checkpoint.findings if one.severity == "error" and one.code != "unsafe-pickle"]


@dataclass(frozen=True)
class Pair:
    source: Checkpoint
    target: Target
    rules: Sequence[Rule] = ()
    #: Where it is known, so that a finding can say how to name one entry of it.
    target_path: str = ""

    def report(self) -> Fit:
        own = serious(self.source.findings)
        source, idle = self._ruled()
        if source.root is None or (has_error(self.target.findings) and not self.target.shapes):
            report = Fit(False)
        elif self.is_adapter:
            report = self._adapter_report(source)
        else:
            report = diagnose(self._keys(source), self.target).report(source.path, self.rules)
        if damage(source) or damage(self.target):
            report = replace(report, fits=False, fits_with_rules=False, strict_rules=[])
        findings = [
            *own,
            *idle,
            *([] if report.fits else self._entries_note()),
            *report.findings,
            *self.target.findings,
        ]
        return replace(report, findings=list(dict.fromkeys(findings)))

    def sides(self) -> tuple[Keys, Target]:
        """The two sets of keys that the report compares."""
        source, _ = self._ruled()
        if not self.is_adapter:
            return self._keys(source), self.target
        keys, wanted = aligned(source, self.target)
        if unfrozen := source.companions.get(UNFROZEN_WEIGHTS):
            more = bundle.attempt_unfrozen(unfrozen.root, self.target)
            return {**keys, **more.keys}, replace(wanted, shapes={**wanted.shapes, **more.target.shapes})
        return keys, wanted

    def for_people(self, rules: Sequence[str]) -> list[str]:
        """Suggested rules name each layer, so that any program can apply them. A reader wants one for all layers."""
        return list(map(str, condensed(parse(rules), self.source.root or {})))

    @cached_property
    def is_adapter(self) -> bool:
        """Against another adapter, or a model that has adapters already, its keys are compared like any others."""
        if not adapters.modules(self.source) and not adapters.detect(self.source):
            return False
        shapes = {name: Tensor("float32", shape or ()) for name, shape in self.target.shapes.items()}
        return not adapters.modules(Checkpoint("", None, tensors=shapes))

    def _adapter_report(self, source: Checkpoint) -> Fit:
        report = fit_adapter(source, self.target)
        if report.suggested_rules:
            report = replace(report, suggested_rules=[*map(str, self.rules), *report.suggested_rules])
        if unfrozen := source.companions.get(UNFROZEN_WEIGHTS):
            return bundle.with_unfrozen(report, unfrozen.root, self.target, unfrozen.path)
        return report

    def _entries_note(self) -> list[Finding]:
        path, entries = self.target_path, self.target.entries
        choices = [quoted(f"{path}:{entry}") for entry in entries if not _TRAINING_STATE.search(entry)]
        if not (path and choices and path.lower().endswith(formats.WEIGHT_SUFFIXES)):
            return []
        fact = f"The target stands for all of its tensors, which lie under {listed(map(quoted, entries))}."
        message = f"{fact} To compare with one entry, name the target {listed(choices, last='or')}."
        return [Finding("wrapped-state-dict", "info", message, path)]

    def _ruled(self) -> tuple[Checkpoint, list[Finding]]:
        if not self.rules or self.source.root is None:
            return self.source, []
        applied = apply(self.rules, self.source.root)
        ruled = replace(self.source, root=state_dict(applied.entries), tensors=tensors_of(applied.entries))
        return ruled, applied.findings(self.source.path)

    def _keys(self, source: Checkpoint) -> Keys:
        if source.root is None:
            return {}
        if self.target.entries:  # Two training checkpoints are compared tensor by tensor.
            shapes = loading.saved_shapes(source)
            if any(name in self.target.shapes for name in shapes):
                return shapes
        return keys_of(source.root)
