"""The state dict that a tree of modules has."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from weightlint.code.domain.abstract import UNKNOWN, Const, Inside, Pattern, Value, Weight
from weightlint.code.models.networks import (
    ADAPTER,
    Blueprint,
    Network,
    Part,
    child_slot,
    dotted,
)
from weightlint.code.state.run import Run
from weightlint.matching import peft_layout
from weightlint.matching.comparison import Keys
from weightlint.matching.target import ModuleKind, Pretrained, Target

#: The heads that peft trains whole for a task other than language modeling.
_HEADS = ("score", "classifier", "qa_outputs")


@dataclass
class Layout:
    """A model's state dict, as far as it is known."""

    weights: dict[str, Weight] = field(default_factory=dict)
    modules: dict[str, ModuleKind] = field(default_factory=dict)
    #: Under these names there may be any key. The empty name is the whole model.
    open: set[str] = field(default_factory=set)
    #: The children that are now None. A load passes over the keys under them.
    emptied: set[str] = field(default_factory=set)
    places: dict[Value, str] = field(default_factory=dict)
    output_head: str = ""
    #: Set where the whole model is one of transformers'.
    pretrained: Pretrained | None = None
    guessed: bool = False

    def accepts(self, key: str) -> bool:
        """Whether the key lies in a part that is not known."""
        parts = key.split(".")
        return bool(self.open) and any(".".join(parts[:end]) in self.open for end in range(len(parts) + 1))

    def without_emptied(self, keys: Keys) -> Keys:
        prefixes = tuple(f"{name}." for name in self.emptied)
        return {key: shape for key, shape in keys.items() if not key.startswith(prefixes)}

    @property
    def layers(self) -> dict[str, str]:
        return {name: module.layer for name, module in self.modules.items()}

    @cached_property
    def target(self) -> Target:
        sharing = defaultdict(list)
        for name, weight in self.weights.items():
            sharing[weight].append(name)
        return Target(
            {name: weight.whole_shape for name, weight in self.weights.items()},
            tuple(tuple(names) for names in sharing.values() if len(names) > 1),
            frozenset(name for name in self.weights if name.endswith("num_batches_tracked")),
            self.modules,
            output_head=self.output_head,
            pretrained=self.pretrained,
        )

    def target_for(self, keys: Keys) -> Target:
        """What is unknown is taken from the file: a part, or a size as in `nn.Linear(model.fc.in_features, 2)`."""
        shapes = dict(self.target.shapes)
        for name, saved in keys.items():
            if name not in shapes:
                if self.accepts(name):
                    shapes[name] = None
                continue
            own = self.weights[name].shape
            if shapes[name] is None and own and isinstance(saved, tuple) and len(saved) == len(own):
                shapes[name] = tuple(other if size is None else size for size, other in zip(own, saved, strict=True))
        return replace(self.target, shapes=shapes)

    def within_wrapper(self, prefix: str) -> "Layout":
        weights = {prefix + name: weight for name, weight in self.weights.items()}
        opened = {(prefix + name).rstrip(".") for name in self.open}
        emptied = {prefix + name for name in self.emptied}
        return Layout(weights, open=opened, emptied=emptied, guessed=self.guessed)


def layout_of(run: Run, network: Network, exact: bool = True) -> Layout:
    """Unless `exact`, a pretrained model may be known by its files' headers, which spares building it."""
    for adapted in run.libraries.adapted:
        if adapted is not network and isinstance(adapted, Network) and _holds(adapted, network, set()):
            whole = _Survey(exact).of(adapted)
            if network not in whole.places:
                return Layout(open={""})
            return _under(whole, whole.places[network])
    return _Survey(exact).of(network)


def _holds(outer: Network, inner: Network, seen: set[Value]) -> bool:
    if outer is inner:
        return True
    seen.add(outer)
    for child in outer.slots.values():
        if isinstance(child, Network) and child not in seen and _holds(child, inner, seen):
            return True
    return False


def _under(layout: Layout, name: str) -> Layout:
    """The layout of one submodule."""
    opened = set(_within(dict.fromkeys(layout.open), name))
    if layout.accepts(name):
        opened = {""}
    emptied = set(_within(dict.fromkeys(layout.emptied), name))
    weights = _within(layout.weights, name)
    modules = _within(layout.modules, name)
    return Layout(weights, modules, opened, emptied, guessed=layout.guessed)


def _within(named: Mapping[str, Any], name: str) -> dict[str, Any]:
    prefix = f"{name}." if name else ""
    return {key[len(prefix) :]: value for key, value in named.items() if key.startswith(prefix)}


class _Survey:
    """A walk over a tree of modules that fills in its layout."""

    MAX_DEPTH = 32
    MAX_MODULES = 50_000

    def __init__(self, exact: bool) -> None:
        self._exact = exact
        self._layout = Layout()
        #: A blueprint's tensors, made once so that tied names share one.
        self._tensors: dict[Blueprint, dict[str, Weight]] = {}

    def of(self, network: Network) -> Layout:
        self._visit(network, "")
        return self._layout

    def _visit(self, network: Network, name: str) -> None:
        layout = self._layout
        layout.places.setdefault(network, name)
        too_large = name.count(".") > self.MAX_DEPTH or len(layout.modules) > self.MAX_MODULES
        if network.open or network.loads_its_own_way or too_large or (name and network.may_be_wrapped):
            layout.open.add(name)
            return
        layout.guessed |= network.guessed
        if isinstance(network, Part):
            self._copy(network, name)
        elif name:
            layout.modules[name] = _kind_of(network)
        if network.partial and not network.shows_all_tensors:
            layout.open.add(name)
        # As in torch, a module's own tensors come before its children's.
        children = []
        prefix = f"{name}." if name else ""
        for key, value in network.slots.items():
            if not isinstance(key, str):
                continue
            if isinstance(value, Const):
                if child_slot(key) in network.slots:
                    layout.emptied.add(prefix + key)
            elif isinstance(value, Network):
                children.append((value, prefix + key))
            elif isinstance(value, Weight) and value.registered:
                layout.weights[prefix + key] = value
            elif value is UNKNOWN or isinstance(value, Inside) or getattr(value, "partial", False):
                layout.open.add(prefix + key)
        for child in children:
            self._visit(*child)
        if ADAPTER in network.slots:
            self._adapt(network.slots[ADAPTER], name)

    def _copy(self, part: Part, name: str) -> None:
        """What the blueprint has here, less what the code has touched."""
        layout, target = self._layout, part.blueprint.target(self._exact)
        if target is None:
            layout.open.add(name)
            return
        if part.blueprint not in self._tensors:
            self._tensors[part.blueprint] = _weights_of(target)
        tensors = self._tensors[part.blueprint]
        if not name and not part.name:
            layout.pretrained = target.pretrained
        if part.name in tensors:
            layout.weights[name] = tensors[part.name]
        elif part.name in target.modules:
            if name:
                layout.modules[name] = target.modules[part.name]
        elif part.name and (name != part.name or part.slots):
            # A property, such as `base_model`, may lead anywhere in the model.
            layout.open.add("" if _is_changed(part) else name)
        elif not part.name and target.output_head:
            layout.output_head = dotted(name, target.output_head)
        for source, copy in ((tensors, layout.weights), (target.modules, layout.modules)):
            for key, value in _within(source, part.name).items():
                if key.partition(".")[0] not in part.slots:
                    copy[dotted(name, key)] = value

    def _adapt(self, adapter: Value, name: str) -> None:
        """peft wraps each targeted layer, which moves its own tensors a level down."""
        from weightlint.matching.peft import targeting

        layout = self._layout
        fields = adapter.value if isinstance(adapter, Const) else {}
        layers = _within(layout.layers, name)
        wrapped = targeting.targeted(fields, layers, layout.output_head.removeprefix(f"{name}."))
        if wrapped is None:
            layout.open.add(name)
            layout.weights = {key: weight for key, weight in layout.weights.items() if not layout.accepts(key)}
            return
        task = fields.get("task_type")
        trains_head = task and task != "CAUSAL_LM"
        for key in wrapped:
            self._add_factors(dotted(name, key), layers[key], fields)
        for key in layers:
            if targeting.saved_whole(fields, key) or (trains_head and key in _HEADS):
                self._take_weights(dotted(name, key))
                layout.open.add(dotted(name, key))

    def _add_factors(self, module: str, layer: str, fields: Mapping[str, Any]) -> None:
        """Only a plain LoRA on a linear layer is known. Any other layer may then have any key."""
        layout = self._layout
        own = self._take_weights(module)
        shape = own["weight"].shape if "weight" in own else None
        if not shape or layer not in ("Linear", "Conv1D") or not fields.get("is_plain_lora"):
            layout.open.add(module)
            return
        outputs, inputs = shape if layer == "Linear" else shape[::-1]
        for parameter, weight in own.items():
            layout.weights[peft_layout.base_key(module, parameter)] = weight
        down, up = peft_layout.factor_keys(module)
        layout.weights[down] = Weight((fields.get("r"), inputs))
        layout.weights[up] = Weight((outputs, fields.get("r")))

    def _take_weights(self, module: str) -> dict[str, Weight]:
        """Removes a module's own weight and bias from the layout."""
        own = {}
        for parameter in ("weight", "bias"):
            key = f"{module}.{parameter}"
            if key in self._layout.weights:
                own[parameter] = self._layout.weights.pop(key)
        return own


def _kind_of(network: Network) -> ModuleKind:
    layer = network.kind.rpartition(".")[2]
    class_name = network.cls.node.name if network.cls else layer
    return ModuleKind(class_name, "" if layer == "Module" else layer)


def _weights_of(target: Target) -> dict[str, Weight]:
    """Tied names share one `Weight`."""
    weights = {key: Weight(shape) for key, shape in target.shapes.items()}
    for first, *others in target.ties:
        for key in others:
            weights[key] = weights[first]
    return weights


def _is_changed(part: Part) -> bool:
    """Whether the code has put anything but plain values into it, at any depth."""
    if part.open:
        return True
    for value in part.slots.values():
        if isinstance(value, Part):
            if _is_changed(value):
                return True
        elif not isinstance(value, Const | Pattern):
            return True
    return False
