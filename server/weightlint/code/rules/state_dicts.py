"""A state dict against a model: `wrapped-state-dict`, `shape-mismatch` and `key-mismatch`."""

import ast
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from weightlint.code import fixes
from weightlint.code.known import Call
from weightlint.code.layout import Layout, Network, Part, layout_of
from weightlint.code.report import Fault, report
from weightlint.code.results import Edit, Fix, LoadCount, Span
from weightlint.code.values import Const, Dict, Value, Weight, known
from weightlint.matching.comparison import Comparison, Keys, ShapeMismatch, compare
from weightlint.matching.rules import Rule
from weightlint.matching.target import Target
from weightlint.wording import counted, listed, quoted, shape_text

#: What each wrapper puts before every key.
WRAPPERS = {"module.": "DataParallel", "_orig_mod.": "`torch.compile`"}
_STEPS = {
    "select": "take {old}",
    "strip": "strip {old} from the keys",
    "prefix": "put {old} before the keys",
    "rename": "rename {old} to {new}",
    "copy": "copy {old} to {new}",
    "drop": "drop {old}",
}
_WRAPPER_PREFIX = re.compile(r"(?:module\.|_orig_mod\.)*")


@dataclass
class Misfit:
    """A file's keys beside a model's."""

    #: The file, quoted.
    file: str
    keys: Keys
    target: Target

    @cached_property
    def comparison(self) -> Comparison:
        return compare(self.keys, self.target)

    @cached_property
    def twins(self) -> list[tuple[str, str]]:
        """Each name left without a value, with an unused key of the same shape and last part."""
        unused = {
            (self.keys[key], key.rpartition(".")[2]): key
            for key in reversed(self.comparison.unexpected)
            if isinstance(self.keys[key], tuple)
        }
        pairs = (
            (name, unused.get((self.target.shapes[name], name.rpartition(".")[2]))) for name in self.comparison.unfilled
        )
        return [(name, key) for name, key in pairs if key]

    @cached_property
    def rules(self) -> list[Rule]:
        """A repair that has been tried and helps."""
        from weightlint.matching.diagnosis import diagnose

        return diagnose(self.keys, self.target).rules

    def describe_shapes(self) -> str:
        wrong = self.comparison.shape_mismatches
        shown = [
            f"{quoted(one.name)} is {shape_text(one.source)} in the file and {shape_text(one.target)} in the model"
            for one in wrong[:3]
        ]
        more = f"; and {len(wrong) - 3:,} more" if wrong[3:] else ""
        verb = "has" if len(wrong) == 1 else "have"
        return f"{counted(len(wrong), 'tensor')} in {self.file} {verb} the wrong shape: {'; '.join(shown)}{more}."

    def describe_names(self, missing: Sequence[str]) -> str:
        """The cause comes first, as a narrow panel cuts the end. So do twins among the names."""
        sentences = [self.describe_prefix()]
        if missing:
            sentences.append(f"Missing: {_some([*(name for name, _ in self.twins), *missing])}.")
        if unused := self.comparison.unexpected:
            sentences.append(f"Unused: {_some([*(key for _, key in self.twins), *unused])}.")
        return " ".join(sentences).strip()

    def describe_prefix(self) -> str:
        ours, theirs = wrapper_prefix(self.keys), wrapper_prefix(self.target.shapes)
        if ours and ours != theirs:
            source = listed(name for prefix, name in WRAPPERS.items() if prefix in ours)
            return f" All its keys begin with {quoted(ours)} (saved from {source}). Strip the prefix."
        if theirs and not ours:
            return f" The model is wrapped, so it expects {quoted(theirs)} before each key. Load before you wrap it."
        if len(self.rules) == 1 and self.rules[0].verb in ("strip", "prefix"):
            return f" {'Strip' if self.rules[0].verb == 'strip' else 'Add'} the prefix {quoted(self.rules[0].old)}."
        return ""


def _some(names: Sequence[str]) -> str:
    return listed(map(quoted, dict.fromkeys(names)), 2)


def wrapper_prefix(names: Sequence[str] | Keys) -> str:
    prefixes = {found[0] for name in names if (found := _WRAPPER_PREFIX.match(name))}
    return min(prefixes, key=len, default="")


def _keys(state: Dict) -> Keys:
    return {str(key): _whole(value) if isinstance(value, Weight) else None for key, value in state.slots.items()}


def _whole(weight: Weight) -> tuple[int, ...] | None:
    return None if weight.shape is None or None in weight.shape else tuple(size or 0 for size in weight.shape)


def check(call: Call, network: Network, state: Dict, strict: Value) -> None:
    load = state.load
    if not load or not (load.path or call.run.details):
        return
    if not load.path:  # To rank candidates is no reason to build a model.
        load.site.model_keys += layout_of(call.run, network, exact=False).weights
        return
    if state.open or network.loads_its_own_way:
        return
    layout = layout_of(call.run, network)
    keys = _keys(state)
    known_keys = {key: shape for key, shape in keys.items() if key in layout.weights or not layout.accepts(key)}
    misfit = Misfit(quoted(load.name), known_keys, layout.target)
    if not layout.open:
        total = len(layout.weights)
        loaded = total - len(misfit.comparison.unfilled) - len(misfit.comparison.shape_mismatches)
        call.run.found.counts.append(LoadCount(call.span, loaded if misfit.comparison.matched else 0, total))
    fault = (
        _wrapped(call, state, misfit, layout)
        or _wrapper_on_open_model(call, network, keys, misfit, layout)
        or _misshapen(call, misfit, layout)
        or _misnamed(call, misfit, known(strict), has_open_keys=len(known_keys) < len(keys))
    )
    if fault:
        raises = "RuntimeError" if known(strict, True) or fault.code == "shape-mismatch" else None
        guessed = state.guessed or (fault.code != "wrapped-state-dict" and (layout.guessed or strict.guessed))
        report(call.frame, fault._replace(raises=raises, guessed=guessed), load)


def _wrapped(call: Call, state: Dict, misfit: Misfit, layout: Layout) -> Fault | None:
    inner = {key: _keys(one) for key, one in state.slots.items() if isinstance(one, Dict) and isinstance(key, str)}
    inner = {key: keys for key, keys in inner.items() if any(isinstance(shape, tuple) for shape in keys.values())}
    has_own = any(
        key in layout.weights or ("." in str(key) and isinstance(one, Weight)) for key, one in state.slots.items()
    )
    if not inner or has_own:
        return None

    def likeness(key: str) -> tuple[int, bool, int]:
        names = {_WRAPPER_PREFIX.sub("", name, 1) for name in inner[key]}
        return sum(_WRAPPER_PREFIX.sub("", name, 1) in names for name in layout.weights), "ema" not in key, len(names)

    best = max(inner, key=likeness)
    message = (
        f"{misfit.file} is a whole checkpoint ({listed(map(quoted, state.slots), 5)}), not a state dict, so no weight "
        f"will load. The model's are under {quoted(best)}."
    )
    fix = None
    if node := call.node_of(1, "state_dict"):
        edit = Edit(call.frame.span(node), f"{fixes.operand(call.frame, node)}[{fixes.literal(best)}]")
        fix = Fix(f"Load {quoted(best)}", (edit,))
    rest = replace(misfit, keys=inner[best])
    if not layout.open and not rest.comparison.fits and rest.rules:
        fix = _remap(call, [Rule("select", best), *rest.rules]) or fix
    return Fault("wrapped-state-dict", message, call.span, fixes=[fix])


def _wrapper_on_open_model(call: Call, network: Network, keys: Keys, misfit: Misfit, layout: Layout) -> Fault | None:
    """Whatever else a module holds, it is no wrapper if it has no such attribute."""
    prefix = wrapper_prefix(keys)
    if "" not in layout.open or not prefix or prefix.partition(".")[0] in network.slots:
        return None
    if isinstance(network, Part) and network.name:
        return None
    message = f"None of the {counted(len(keys), 'key')} in {misfit.file} will load."
    message += Misfit(misfit.file, keys, Target({})).describe_prefix()
    return Fault("key-mismatch", message, call.span, fixes=[_remap(call, [Rule("strip", prefix)])])


def _misshapen(call: Call, misfit: Misfit, layout: Layout) -> Fault | None:
    if not (wrong := misfit.comparison.shape_mismatches):
        return None
    message = f"{misfit.describe_shapes()} Build the model with the sizes that it was trained with, or drop those keys."
    dropped = _remap(call, [Rule("drop", one.name) for one in wrong], lenient=True) if len(wrong) <= 8 else None
    return Fault("shape-mismatch", message, call.span, fixes=[_resize(wrong, layout), dropped])


def _resize(wrong: list[ShapeMismatch], layout: Layout) -> Fix | None:
    """Changes the numbers that the code gave the layers, if they explain every difference."""
    edits: dict[Span, tuple[Edit, int, int]] = {}
    for one in wrong:
        if len(one.source) != len(one.target):
            return None
        for new, old in zip(one.source, one.target, strict=True):
            sizes = (size for size in layout.weights[one.name].sizes if isinstance(size, Const) and size.value == old)
            origins = [size.origins[0] for size in sizes if [origin.value for origin in size.origins] == [old]]
            if (
                new != old
                and len({origin.span for origin in origins}) == 1
                and (edit := fixes.retyped(origins[0], new))
            ):
                edits[edit.span] = edit, old, new
    changes = {(old, new) for _, old, new in edits.values()}
    pairs = (pair for one in wrong for pair in zip(one.target, one.source, strict=True))
    # A size such as `4 * width` follows its factor.
    if not all(old == new or any(old * after == new * before for before, after in changes) for old, new in pairs):
        return None
    title = listed(f"{old} to {new}" for old, new in sorted(changes))
    places = listed(dict.fromkeys(quoted(os.path.basename(span.path)) for span in edits))
    return Fix(f"Change {title} in {places}, to fit the weights", tuple(edit for edit, _, _ in edits.values()))


def _misnamed(call: Call, misfit: Misfit, strict: object, has_open_keys: bool) -> Fault | None:
    found = misfit.comparison
    missing = found.unfilled if call.name.endswith("load_model") else found.missing
    if not missing and not found.unexpected:
        return None
    total, hidden = counted(len(misfit.keys), "key"), "" if strict else ", and `strict=False` hides it"
    fault = Fault("key-mismatch", "", call.span)
    if not found.matched and not has_open_keys:
        lead = f"None of the {total} in {misfit.file} will load{hidden}."
        lead = lead if misfit.keys else f"No key of {misfit.file} is left to load{hidden}."
    elif strict:
        counts = [
            f"{len(names):,} {what}"
            for names, what in ((missing, "missing"), (found.unexpected, "unexpected"))
            if names
        ]
        lead = f"A strict load of {misfit.file} will fail on keys: {listed(counts)}."
    elif misfit.twins:
        missing = found.unfilled
        lead = f"{counted(len(missing), 'tensor')} of the model will get no value from {misfit.file}{hidden}."
        is_kept = not (isinstance(call.frame.statement, ast.Expr) and call.frame.statement.value is call.node)
        fault = fault._replace(severity="info" if is_kept else "warning")
    else:
        return None
    message = f"{lead} {misfit.describe_names(missing)}"
    ties = [(tie, name) for tie in misfit.target.ties for name in tie if name in missing and name in found.tied]
    rules = [Rule("copy", next(key for key in tie if key in misfit.keys), name) for tie, name in ties]
    if rules:
        message += f" {quoted(rules[0].new)} is tied to {quoted(rules[0].old)}, and such a pair is saved once."
    relaxed = None
    if strict and found.matched and not misfit.twins:
        relaxed = Fix("Load what fits: pass `strict=False`", (fixes.with_keyword(call, 2, "strict", "False"),))
    return fault._replace(message=message, fixes=[_remap(call, [*rules, *misfit.rules]), relaxed])


def _remap(call: Call, rules: Sequence[Rule], lenient: bool = False) -> Fix | None:
    """Puts the lines that do the rules before the statement that loads."""
    from weightlint.matching.snippets import statements

    frame, text = call.frame, call.frame.block.text
    source = call.node_of(1, "filename" if call.name.endswith("load_model") else "state_dict")
    if not (rules and source and frame.statement) or hasattr(frame.statement, "body"):
        return None
    start = frame.span(frame.statement).start
    indent = text[text.rfind("\n", 0, start) + 1 : start]
    if indent.strip() or (frame.function and isinstance(frame.function.node, ast.Lambda)):
        return None
    names = ("state_dict", "remapped", *(f"remapped_{number}" for number in range(2, 100)))
    name = next(name for name in names if not re.search(rf"(?<![\w.\"']){name}\b", text))
    value, edits = frame.block.source(source), [Edit(frame.span(source), name)]
    if call.name.endswith("load_model"):
        if not (model := call.node_of(0, "model")):
            return None
        reader, edits = fixes.spelling(frame, "safetensors.torch.load_file")
        value = f"{reader}({value})"
        edits.append(Edit(call.span, f"{fixes.operand(frame, model)}.load_state_dict({name}, strict=False)"))
    elif lenient:
        edits.append(fixes.with_keyword(call, 2, "strict", "False"))
    lines = [f"{name} = {value}", *statements(rules, name)]
    inserted = "".join(line + fixes.newline(text) + indent for line in lines)
    title = "Drop those keys before loading" if lenient else _title(rules)
    return Fix(title, fixes.in_order(Edit(Span(call.span.path, start, start), inserted), *edits))


def _title(rules: Sequence[Rule]) -> str:
    steps = [_STEPS[rule.verb].format(old=quoted(rule.old), new=quoted(rule.new)) for rule in rules]
    title = listed(steps, 2)
    return title[0].upper() + title[1:]
