"""Telling a task's head, which fine-tuning replaces on purpose, from the rest of a model."""

import re
from collections.abc import Collection

from weightlint.formats.vocabulary import may_have_token_rows
from weightlint.matching.key_templates import by_template
from weightlint.matching.repair.attempt import Attempt

_HEAD = re.compile(r"head|classif|score|logits|qa_outputs|pooler|^(cls|fc|out|output)\.", re.IGNORECASE)


def is_head(names: Collection[str]) -> bool:
    """Whether these are all named like a task's head, such as `classifier.weight`."""
    return all(map(_HEAD.search, by_template(names)))


def new_head(attempt: Attempt) -> list[str]:
    """The target's tensors that get no value, if they are only a task's head on a model that otherwise loads."""
    comparison = attempt.comparison
    if not comparison.matched or tied_embedding(attempt, comparison.unfilled):
        return []
    names = comparison.unfilled + [mismatch.name for mismatch in comparison.shape_mismatches]
    return names if is_head(names) else []


def tied_embedding(attempt: Attempt, missing: list[str]) -> str | None:
    """The source's embedding, if all that is missing is a head of its shape: a tied pair is saved once."""
    if len(missing) != 1 or not is_head(missing):
        return None
    head_shape = attempt.target.shapes[missing[0]]
    for name, shape in attempt.keys.items():
        if shape == head_shape and may_have_token_rows(name):
            return name
    return None
