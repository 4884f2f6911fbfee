"""torch's optimizers: the parameters that one is built on, against those that its saved state is for."""

from dataclasses import dataclass

from weightlint import formats
from weightlint.code.domain.abstract import UNKNOWN, Dict, Instance, List, Value, Weight
from weightlint.code.models.layout import layout_of
from weightlint.code.models.networks import Network, Part
from weightlint.code.state.call import Call
from weightlint.code.state.report import Violation, report
from weightlint.code.state.table import knows, opaque
from weightlint.formats.checkpoint import Branch, Node
from weightlint.formats.optimizers import BUFFER_NAMES, saved_groups
from weightlint.matching.optimizers import Group, optimizer_misfit

opaque("torch.optim.Optimizer.add_param_group")


@dataclass(eq=False)
class _Parameters(Value):
    """What `model.parameters()` gives. It is no container, since code that walks it leaves the model's names alone."""

    network: Network


class _Optimizer(Instance):
    def __init__(self, groups: list[Group]) -> None:
        super().__init__("torch.optim.Optimizer")
        self.groups = groups


@knows("torch.nn.Module.parameters")
def _parameters(call: Call) -> Value:
    network = call.get(0)
    return _Parameters(network) if isinstance(network, Network) and len(call.values) == 1 else UNKNOWN


@knows("Adam AdamW SGD RMSprop Adagrad Adamax NAdam RAdam Adadelta", prefix="torch.optim.")
def _optimizer(call: Call) -> Value:
    given = call.get(0, "params")
    sources = [given]
    if isinstance(given, List) and not given.open:
        sources = [group.slots.get("params", UNKNOWN) if isinstance(group, Dict) else UNKNOWN for group in given.items]
    groups: list[Group] = []
    is_guessed = isinstance(given, List) and given.guessed
    for source in sources:
        if not isinstance(source, _Parameters):
            return UNKNOWN
        layout = layout_of(call.run, source.network, exact=False)
        # Of a library's model, the state dict does not tell which tensors are buffers.
        if layout.open or any(isinstance(network, Part) for network in layout.places):
            return UNKNOWN
        first_names: dict[Weight, str] = {}
        for name, weight in layout.weights.items():
            if not weight.is_buffer and not name.endswith(BUFFER_NAMES):
                first_names.setdefault(weight, name)
        groups.append([(name, weight.whole_shape) for weight, name in first_names.items()])
        is_guessed |= layout.guessed
    optimizer = _Optimizer(groups)
    optimizer.guessed = is_guessed
    return optimizer


@knows("torch.optim.Optimizer.load_state_dict")
def _load_state_dict(call: Call) -> Value:
    optimizer, state = call.get(0), call.get(1, "state_dict")
    call.run.uncertainty.blind_calls += 1
    if not isinstance(optimizer, _Optimizer) or optimizer.open or not isinstance(state, Dict) or state.open:
        return UNKNOWN
    saved = saved_groups(_as_saved(state))
    misfit = optimizer_misfit(optimizer.groups, saved) if saved and _is_as_saved(state, saved) else None
    if misfit:
        raises = "ValueError" if misfit.fails_at_load else None
        guessed = optimizer.guessed or state.guessed
        violation = Violation("optimizer-mismatch", misfit.message, call.span, raises=raises, guessed=guessed)
        report(call.frame, violation, state.load)
    return UNKNOWN


def _as_saved(state: Dict) -> Node | None:
    node = formats.read(state.saved_in).root if state.saved_in else None
    for key in state.trail:
        node = node.children.get(key) if isinstance(node, Branch) and isinstance(key, str | int) else None
    return node


def _is_as_saved(state: Dict, saved: list[list[tuple[int, ...] | None]]) -> bool:
    """Whether the code has left the saved groups as they are."""
    groups = state.slots.get("param_groups")
    if not isinstance(groups, List) or groups.open or not groups.load or len(groups.slots) != len(saved):
        return False
    for group, shapes in zip(groups.items, saved, strict=True):
        numbers = group.slots.get("params") if isinstance(group, Dict) and not group.open else None
        if not isinstance(numbers, List) or numbers.open or len(numbers.slots) != len(shapes):
            return False
    return True
