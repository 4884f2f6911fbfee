"""`not-a-module`: a file's dict that is used as if it were the model."""

import ast

from weightlint.code.domain.abstract import Dict
from weightlint.code.rules.keys import place_of
from weightlint.code.state.frame import Frame
from weightlint.code.state.report import Violation, report
from weightlint.wording import quoted

_MODULE_METHODS = (
    *("eval", "train", "to", "cuda", "cpu", "half", "float", "bfloat16", "requires_grad_", "forward", "generate"),
    *("modules", "named_modules", "children", "parameters", "named_parameters", "state_dict", "load_state_dict"),
)


def check_method(frame: Frame, node: ast.expr, owner: Dict, name: str) -> None:
    if name in _MODULE_METHODS and owner.is_plain and (load := owner.load):
        message = (
            f"{place_of(owner, load)} holds a dict, not a model, so it has no {quoted(name)}. "
            "Build the model, and pass the weights to its `load_state_dict`."
        )
        report(frame, Violation("not-a-module", message, frame.span(node), raises="AttributeError"), load)
