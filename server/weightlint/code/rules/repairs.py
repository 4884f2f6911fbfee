"""Quick fixes for a state dict that does not fit: remapping its keys, or resizing the model."""

import ast
import itertools
import os
import re
from collections.abc import Iterator, Sequence

from weightlint.code.domain.abstract import Const, Origin, Weight
from weightlint.code.editing import fixes
from weightlint.code.models.layout import Layout
from weightlint.code.results import Edit, Fix, Span
from weightlint.code.state.call import Call
from weightlint.formats.vocabulary import is_resized_with_tokens
from weightlint.matching.comparison import ShapeMismatch
from weightlint.matching.key_rules import Rule
from weightlint.wording import counted, listed, quoted, string_literal

_STEPS = {
    "select": "take {old}",
    "strip": "strip {old} from the keys",
    "prefix": "put {old} before the keys",
    "rename": "rename {old} to {new}",
    "copy": "copy {old} to {new}",
    "drop": "drop {old}",
}


def resize(wrong: list[ShapeMismatch], layout: Layout) -> Fix | None:
    """Changes the numbers that the code gave the layers, if they explain every difference."""
    edits: dict[Span, Edit] = {}
    changes: set[tuple[int, int]] = set()
    differences: list[tuple[int, int]] = []
    for mismatch in wrong:
        if len(mismatch.source) != len(mismatch.target):
            return None
        for old, new in zip(mismatch.target, mismatch.source, strict=True):
            if old == new:
                continue
            differences.append((old, new))
            origin = _literal_size(layout.weights[mismatch.name], old)
            if origin and (edit := fixes.retyped(origin, new)):
                edits[origin.span] = edit
                changes.add((old, new))
    for old, new in differences:
        # A size such as `4 * width` follows its factor.
        if not any(old * after == new * before for before, after in changes):
            return None
    if not edits.keys().isdisjoint(_numbers_that_fit(wrong, layout)):
        return None
    numbers = listed(f"{old} to {new}" for old, new in sorted(changes))
    places = listed(dict.fromkeys(quoted(os.path.basename(span.path)) for span in edits))
    return Fix(f"Change {numbers} in {places}, to fit the weights", tuple(edits.values()), changes_literals=True)


def _literal_size(weight: Weight, size: int) -> Origin | None:
    """The one literal that gives a tensor this size, with no arithmetic."""
    origins: dict[Span, Origin] = {}
    for value in weight.sizes:
        if isinstance(value, Const) and value.value == size and [origin.value for origin in value.origins] == [size]:
            origins[value.origins[0].span] = value.origins[0]
    return next(iter(origins.values())) if len(origins) == 1 else None


def _numbers_that_fit(wrong: list[ShapeMismatch], layout: Layout) -> Iterator[Span]:
    """Where the sizes of the other tensors are written."""
    for weight in set(layout.weights.values()) - {layout.weights[mismatch.name] for mismatch in wrong}:
        for size in weight.sizes:
            if isinstance(size, Const) and size.value in (weight.shape or ()):
                yield from (origin.span for origin in size.origins)


def repair_fixes(call: Call, certain: list[Rule], possible: list[list[Rule]]) -> list[Fix | None]:
    """A fix for the certain repair, and one with a risk for each that is only possible."""
    offered = [_select(call, certain) or remap(call, certain)]
    for rules in possible:
        if rules != certain and (fix := _select(call, rules) or remap(call, rules)):
            offered.append(fix._replace(risk="names and shapes do not prove that it is right"))
    return offered


def _select(call: Call, rules: Sequence[Rule]) -> Fix | None:
    """Where the rules only select an entry, a subscript does it."""
    node = call.node_of(1, "state_dict")
    if not node or {rule.verb for rule in rules} != {"select"}:
        return None
    text = fixes.operand(call.frame, node)
    for rule in rules:
        text += f"[{string_literal(rule.old)}]"
    entry = ".".join(rule.old for rule in rules)
    return Fix(f"Load {quoted(entry)}", (Edit(call.frame.span(node), text),))


def remap(call: Call, rules: Sequence[Rule], lenient: bool = False) -> Fix | None:
    """Applies the rules in lines above the statement that loads, or else within its argument."""
    frame, is_load_model = call.frame, call.name.endswith("load_model")
    source = call.node_of(1, "filename" if is_load_model else "state_dict")
    model = call.node_of(0, "model")
    if not (rules and source) or (is_load_model and not model):
        return None
    name = _unused_name(frame.block.text)
    value = fixes.standalone(frame, source)
    edits: list[Edit] = []
    if is_load_model:
        reader, edits = fixes.spelling(frame, "safetensors.torch.load_file")
        value = f"{reader}({value})"
    steps = _statements(rules, name)
    lines = [f"{name} = {value}", *steps]
    if steps[0] == f"{name} = dict({name})":
        lines[:2] = [f"{name} = dict({value})"]

    argument: str | None = name
    if inserted := fixes.before_statement(call, *lines):
        edits.append(inserted)
    else:
        argument = _as_expression(steps, name, value if is_load_model else fixes.operand(frame, source))
    if argument is None:
        return None

    if is_load_model and model:
        edits.append(Edit(call.span, f"{fixes.operand(frame, model)}.load_state_dict({argument}, strict=False)"))
    else:
        edits.append(Edit(frame.span(source), argument))
        if lenient:
            edits.append(fixes.with_keyword(call, 2, "strict", "False"))
    if lenient:
        return Fix("Drop those keys before loading", fixes.in_order(*edits), "those tensors are not loaded")
    return Fix(_title(rules), fixes.in_order(*edits))


def _unused_name(text: str) -> str:
    names = itertools.chain(["state_dict", "remapped"], (f"remapped_{number}" for number in itertools.count(2)))
    return next(name for name in names if not re.search(rf"(?<![\w.\"']){name}\b", text))


def _statements(rules: Sequence[Rule], name: str) -> list[str]:
    """The lines that apply the rules. They change no dict in place that other code may hold."""
    from weightlint.matching.snippets import statements

    lines = statements(rules, name)
    for index, line in enumerate(lines):
        if line.startswith(f"{name} = {{"):
            break
        if not line.startswith((f"{name} = ", "import ")):
            lines.insert(index, f"{name} = dict({name})")
            break
    return lines


def _as_expression(statements: list[str], name: str, value: str) -> str | None:
    """The statements as one expression, if each only computes a new dict from the last."""
    for statement in statements:
        target, _, expression = statement.partition(" = ")
        parts = re.split(rf"(?<![\w.\"']){name}(?=[.\[])", expression)
        if target != name or len(parts) != 2:
            return None
        value = value.join(parts)
    return value


def grow_vocabulary(call: Call, wrong: Sequence[ShapeMismatch]) -> Fix | None:
    """For an adapter that was trained with added tokens, and so holds larger embeddings than its base."""
    for mismatch in wrong:
        if not is_resized_with_tokens(mismatch.name) or mismatch.source[1:] != mismatch.target[1:]:
            return None
    sizes = {mismatch.source[:1] for mismatch in wrong}
    base = call.node_of(0, "model")
    if len(sizes) != 1 or not isinstance(base, ast.Name | ast.Attribute):
        return None
    size = wrong[0].source[0]
    inserted = fixes.before_statement(call, f"{call.frame.block.source(base)}.resize_token_embeddings({size})")
    return inserted and Fix(f"Resize the base's embeddings to {counted(size, 'token')}", (inserted,))


def _title(rules: Sequence[Rule]) -> str:
    steps = [_STEPS[rule.verb].format(old=quoted(rule.old), new=quoted(rule.new)) for rule in rules]
    title = listed(steps, 2)
    return title[0].upper() + title[1:]
