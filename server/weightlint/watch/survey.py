"""Pairs the files that were read with the live models, and tells where each parameter got its values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from . import models
from .calls import Call
from .facts import Line, Load, Origin, Parameter, Shape, Stack
from .marks import OUTSIDE, Entry, Marks, Read, intact, marks_of, reads_of
from .models import Snapshot


@dataclass
class Survey:
    reads: list[Read]
    calls: list[Call]
    live: list[Any]
    #: The models that are being used: one that is called, all where that is unknown, none at the program's end.
    used: list[Any]
    built_at: Callable[[Any], list[Line]]
    #: The texts of the error that ended the program, and of those that led to it.
    fatal_errors: set[str] = field(default_factory=set)

    def loads(self) -> list[Load]:
        loads = []
        lost: set[Read] = set()
        for read in self.reads:
            calls = [call for call in self.calls if read in call.reads]
            if any(call.model() is not None for call in calls) and not self._is_used(read):
                continue  # The call's own record explains it.
            if not any(call.model() is not None for call in calls):
                loads += self._copies(read, is_second_hand=bool(calls))
            if missed := self._missed(read):
                loads.append(missed)
                lost.add(read)
        for call in self.calls:
            is_discarded = call.model() is None and bool(self.used) and (call.error or call.reads <= lost)
            if call.reads and not is_discarded and not self._was_tried_again(call):
                loads.append(self._called(call))
        return loads

    def unused_files(self) -> list[tuple[str, Stack]]:
        called = {read for call in self.calls for read in call.reads}
        unused = [read for read in self.reads if read not in called and not self._is_used(read)]
        return [(read.file, read.stack) for read in unused if read.looks_like_weights]

    @cached_property
    def _parameters(self) -> dict[int, list[Snapshot]]:
        return {id(model): models.snapshots(model) for model in self.live}

    @cached_property
    def _used_files(self) -> set[str]:
        marks = (snapshot.marks for parameters in self._parameters.values() for snapshot in parameters)
        return {read.file for read in reads_of(frozenset().union(*marks))}

    def _was_tried_again(self, call: Call) -> bool:
        later = self.calls[self.calls.index(call) + 1 :]
        return bool(call.error) and any(other.model() is call.model() and other.reads & call.reads for other in later)

    def _is_used(self, read: Read) -> bool:
        return read.was_replaced or read.file in self._used_files

    def _called(self, call: Call) -> Load:
        model = call.model()
        now = {name: snapshot for snapshot in models.snapshots(model) for name in snapshot.names} if model else {}
        parameters = []
        current = []
        for then in call.parameters:
            snapshot = _as_it_is_now(then, now)
            origin = _origin(snapshot.marks, call.reads)
            if origin == "earlier" and snapshot.marks != then.marks:
                origin = "later"
            is_same_parameter = snapshot.reference() is then.reference()
            if origin == "initial" and is_same_parameter and reads_of(then.marks) & call.reads:
                origin = "overwritten"
            parameters.append(_parameter(snapshot, origin, call.reads))
            current.append(snapshot)
        load = self._load("call", call.reads, model, current, parameters)
        load["stack"] = call.stack
        load["model"] = call.model_name
        load["buffers"] = call.buffers
        load["given"] = call.given
        load["is_strict"] = call.is_strict
        load["is_fatal"] = call.error in self.fatal_errors
        return load

    def _copies(self, read: Read, is_second_hand: bool) -> list[Load]:
        """The models that have the file's values, though no call that we know gave them."""
        loads = []
        for root in self.live:
            if any(mark.read is read for snapshot in self._parameters[id(root)] for mark in snapshot.marks):
                load = self._load_of("copy", read, _part_named_as_in(read, root, self._parameters[id(root)]))
                if is_second_hand:  # They came through another model, whose own load is judged.
                    load["unused"] = {}
                loads.append(load)
        return loads

    def _missed(self, read: Read) -> Load | None:
        """The model that the file seems to be for, if it has nothing from it."""
        candidates = [(call.model(), call) for call in self.calls if not call.reads and call.model() is not None]
        roots = [(root, None) for root in (self.live if self._ended_on_a_key_of(read) else self.used)]
        if any(any(mark.read is read for mark in _all_marks(self._parameters[id(root)])) for root, _ in roots):
            roots = []
        if self._is_used(read):
            # A student beside its loaded teacher is sound. A random twin of it that only predicts is not.
            candidates = []
            roots = [(root, None) for root, _ in roots if self._is_random_twin(root, read)]
        for model, call in [*candidates, *roots]:
            parameters = models.snapshots(model)
            marks = _all_marks(parameters)
            if any(other.number >= read.number for other in reads_of(marks)) or _is_from_outside(parameters):
                continue
            entry = _likeliest_entry(read, parameters)
            if _resembles(read.entries.get(entry, {}), parameters):
                load = self._load_of("none", read, model)
                if call:
                    load["stack"] = call.stack
                    load["given"] = call.given
                    load["is_strict"] = call.is_strict
                return load
        return None

    def _ended_on_a_key_of(self, read: Read) -> bool:
        """As a loop that copies tensors does, with a KeyError for one that the model lacks."""
        keys = (key for entry, shapes in read.entries.items() for key in (*entry, *shapes))
        return bool(self.fatal_errors) and any(repr(key) in self.fatal_errors for key in keys)

    def _is_random_twin(self, model: Any, read: Read) -> bool:
        parameters = self._parameters[id(model)]
        if model.training or any(snapshot.marks for snapshot in parameters):
            return False
        for other in self.live:
            theirs = self._parameters[id(other)]
            is_alike = [snapshot.shape for snapshot in theirs] == [snapshot.shape for snapshot in parameters]
            if is_alike and type(other) is type(model) and read in reads_of(_all_marks(theirs)):
                return True
        return False

    def _load_of(self, kind: Literal["copy", "none"], read: Read, model: Any) -> Load:
        snapshots = models.snapshots(model)
        parameters = []
        for snapshot in snapshots:
            origin = _origin(snapshot.marks, {read})
            if origin == "earlier" and any(other.number > read.number for other in reads_of(snapshot.marks)):
                origin = "later"
            parameters.append(_parameter(snapshot, origin, {read}))
        return self._load(kind, {read}, model, snapshots, parameters)

    def _load(
        self,
        kind: Literal["call", "copy", "none"],
        reads: set[Read],
        model: Any,
        snapshots: list[Snapshot],
        parameters: list[Parameter],
    ) -> Load:
        read = max(reads, key=lambda read: read.number)
        marks = [mark for mark in _all_marks(snapshots) if mark.read in reads]
        entry = _commonest(mark.entry for mark in marks if mark.read is read)
        if entry is None:
            entry = _likeliest_entry(read, snapshots)
        taken = {mark.key for mark in marks if mark.entry == entry}
        return {
            "kind": kind,
            "file": read.file,
            "stack": read.stack,
            "read_stack": read.stack,
            "overwritten_at": _commonest(mark.overwritten_at for mark in marks if mark.overwritten_at) or (),
            "model": models.class_name(model),
            "parameters": parameters,
            "buffers": models.saved_buffers(model) if model is not None else {},
            "built_at": self.built_at(model) if model is not None else [],
            "entry": entry,
            "unused": {key: shape for key, shape in read.entries.get(entry, {}).items() if key not in taken},
            "given": None,
            "is_strict": False,
            "is_fatal": False,
            "file_is_used": self._is_used(read),
        }


def _as_it_is_now(then: Snapshot, now: dict[str, Snapshot]) -> Snapshot:
    """A later wrapper may have moved the parameter, or put another in its place."""
    if then.names[0] in now:
        return now[then.names[0]]._replace(names=then.names, shape=then.shape)
    if (parameter := then.reference()) is not None:
        return then._replace(marks=marks_of(parameter) or then.marks)
    return then


def _origin(marks: Marks, reads: set[Read]) -> Origin:
    sources = reads_of(marks)
    if sources & reads:
        return "this"
    if sources:
        return "earlier"
    if intact(marks):
        return "outside"
    if any(mark.read in reads for mark in marks):
        return "overwritten"
    return "initial"


def _parameter(snapshot: Snapshot, origin: Origin, reads: set[Read]) -> Parameter:
    keys = sorted(mark.key for mark in snapshot.marks if mark.read in reads)
    return {"names": snapshot.names, "shape": snapshot.shape, "origin": origin, "keys": keys[:2]}


def _all_marks(parameters: list[Snapshot]) -> Marks:
    return frozenset().union(*(snapshot.marks for snapshot in parameters))


def _is_from_outside(parameters: list[Snapshot]) -> bool:
    """Values that went through numpy may well be the file's."""
    return 2 * sum(snapshot.marks >= OUTSIDE for snapshot in parameters) > len(parameters)


def _part_named_as_in(read: Read, root: Any, parameters: list[Snapshot]) -> Any:
    """The submodule whose own names for its parameters are the file's keys, as a backbone's are; else the root."""
    paths = []
    for snapshot in parameters:
        name = snapshot.names[0]
        for mark in snapshot.marks:
            if mark.read is read:
                paths.append(name.removesuffix(f".{mark.key}") if name.endswith(f".{mark.key}") else "")
    return root.get_submodule(paths[0]) if len(set(paths)) == 1 else root


def _likeliest_entry(read: Read, parameters: list[Snapshot]) -> Entry:
    names = {name for snapshot in parameters for name in snapshot.names}
    kinds = _kinds((snapshot.names[0], snapshot.shape) for snapshot in parameters)

    def likeness(entry: Entry) -> tuple[int, int]:
        shapes = read.entries[entry]
        return sum((_kinds(shapes.items()) & kinds).values()), len(names & shapes.keys())

    return max(read.entries, key=likeness, default=())


def _resembles(shapes: dict[str, Shape], parameters: list[Snapshot]) -> bool:
    """Whether most of the smaller side has a counterpart in the other, by name or by kind and shape."""
    named = sum(snapshot.names[0] in shapes for snapshot in parameters)
    kinds = _kinds(shapes.items()) & _kinds((snapshot.names[0], snapshot.shape) for snapshot in parameters)
    has_a_matrix = any(len(shape or ()) > 1 for _, shape in kinds)
    alike = max(named, sum(kinds.values()) if has_a_matrix else 0)
    return alike > 0 and 2 * alike >= min(len(shapes), len(parameters))


def _kinds(tensors: Iterable[tuple[str, Shape | None]]) -> Counter[tuple[str, Shape | None]]:
    return Counter((name.rpartition(".")[2], shape) for name, shape in tensors)


def _commonest(values: Iterable[Any]) -> Any:
    counts = Counter(values)
    return max(counts, key=counts.__getitem__, default=None)
