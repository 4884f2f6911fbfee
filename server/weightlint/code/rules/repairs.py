"""Quick fixes for a state dict that does not fit: remapping its keys, or resizing the model."""

import ast
import os
import re
from collections.abc import Iterator, Sequence

from weightlint.code import fixes
from weightlint.code.layout import Layout
from weightlint.code.results import Edit, Fix, Span
from weightlint.code.table import Call
from weightlint.code.values import Const
from weightlint.formats.vocabulary import is_resized_with_tokens
from weightlint.matching.comparison import ShapeMismatch
from weightlint.matching.key_rules import Rule
from weightlint.wording import counted, listed, quoted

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
    if not edits.keys().isdisjoint(_numbers_that_fit(wrong, layout)):
        return None
    title = listed(f"{old} to {new}" for old, new in sorted(changes))
    places = listed(dict.fromkeys(quoted(os.path.basename(span.path)) for span in edits))
    return Fix(f"Change {title} in {places}, to fit the weights", tuple(edit for edit, _, _ in edits.values()))


def _numbers_that_fit(wrong: list[ShapeMismatch], layout: Layout) -> Iterator[Span]:
    """Where the sizes of the other tensors are written."""
    for weight in set(layout.weights.values()) - {layout.weights[one.name] for one in wrong}:
        for size in weight.sizes:
            if isinstance(size, Const) and size.value in (weight.shape or ()):
                yield from (origin.span for origin in size.origins)


def remap(call: Call, rules: Sequence[Rule], lenient: bool = False) -> Fix | None:
    """Puts the lines that do the rules before the statement that loads."""
    from weightlint.matching.snippets import statements

    frame, text = call.frame, call.frame.block.text
    source = call.node_of(1, "filename" if call.name.endswith("load_model") else "state_dict")
    if not (rules and source):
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
    if rules[0].verb in ("drop", "copy") and not isinstance(source, ast.Call) and "load_model" not in call.name:
        value = f"dict({value})"  # These change it in place, and later lines may use it.
    inserted = fixes.before_statement(frame, f"{name} = {value}", *statements(rules, name))
    title = "Drop those keys before loading" if lenient else _title(rules)
    return inserted and Fix(title, fixes.in_order(inserted, *edits))


def grow_vocabulary(call: Call, wrong: Sequence[ShapeMismatch]) -> Fix | None:
    """For an adapter that was trained with added tokens, and so holds larger embeddings than its base."""
    sizes = {one.source[:1] for one in wrong}
    is_vocabulary = all(is_resized_with_tokens(one.name) and one.source[1:] == one.target[1:] for one in wrong)
    base = call.node_of(0, "model")
    if not (is_vocabulary and len(sizes) == 1 and isinstance(base, ast.Name | ast.Attribute)):
        return None
    size = wrong[0].source[0]
    inserted = fixes.before_statement(call.frame, f"{call.frame.block.source(base)}.resize_token_embeddings({size})")
    return inserted and Fix(f"Resize the base's embeddings to {counted(size, 'token')}", (inserted,))


def _title(rules: Sequence[Rule]) -> str:
    steps = [_STEPS[rule.verb].format(old=quoted(rule.old), new=quoted(rule.new)) for rule in rules]
    title = listed(steps, 2)
    return title[0].upper() + title[1:]
