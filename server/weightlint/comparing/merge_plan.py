"""What a right merge of an adapter does to each tensor of its base."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from weightlint import adapters
from weightlint.adapters import AdaptedModule
from weightlint.comparing import updates
from weightlint.formats import data
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.matching import peft_layout
from weightlint.matching.layers import guess_layer
from weightlint.matching.peft.locating import Base
from weightlint.matching.target import Target


@dataclass
class MergePlan:
    #: By the base's name: the tensors that the adapter saves whole, and what it adds.
    replacements: dict[str, Tensor] = field(default_factory=dict)
    updates: dict[str, Tensor] = field(default_factory=dict)
    #: What the adapter holds besides, each with the reason why its effect is not worked out.
    unknown: dict[str, str] = field(default_factory=dict)


def plan_merge(adapter: Checkpoint, base: Mapping[str, Tensor], model_type: str) -> MergePlan:
    plan = MergePlan()
    extras = {key: adapter.tensors[name] for key, name in adapters.extras(adapter).items()}
    for key, tensor in extras.items():
        if not peft_layout.token_rows_layer(key):
            plan.replacements[peft_layout.unwrapped(key)] = tensor
    start = {**base, **plan.replacements}
    shapes = {name: tensor.shape for name, tensor in start.items()}
    layers = Base(Target(shapes, model_type=model_type))
    for module in adapters.modules(adapter):
        located = layers.locate(module)
        if not (located and located.layer and f"{located.layer}.weight" in start):
            plan.unknown[module.name] = "the base has no such layer"
            continue
        is_transposed = module.is_embedding or guess_layer(located.layer, shapes, model_type) == "Conv1D"
        factors = {role: adapter.tensors[name] for role, name in module.tensors.items() if role != "alpha"}
        try:
            _add_module(plan, module, factors, located.layer, start, is_transposed)
        except data.NoData as reason:
            plan.unknown[f"{located.layer}.weight"] = str(reason)
    for key, rows in extras.items():
        if layer := peft_layout.token_rows_layer(key):
            _add_token_rows(plan, adapter, layer, rows, start)
    return plan


def _add_module(
    plan: MergePlan,
    module: AdaptedModule,
    factors: Mapping[str, Tensor],
    layer: str,
    start: Mapping[str, Tensor],
    is_transposed: bool,
) -> None:
    if module.variant and not module.variant.update_is_product:
        raise data.NoData(f"it is {module.variant}")
    weight, bias = f"{layer}.weight", f"{layer}.bias"
    update = updates.weight_update(module, factors, start[weight], is_transposed)
    plan.updates[weight] = updates.total(plan.updates[weight], update) if weight in plan.updates else update
    if bias in start and (bias_update := updates.bias_update(module, factors, start[bias])):
        plan.updates[bias] = bias_update


def _add_token_rows(
    plan: MergePlan, adapter: Checkpoint, layer: str, rows: Tensor, start: Mapping[str, Tensor]
) -> None:
    name = f"{layer}.weight"
    config = adapter.adapter_config or {}
    positions = config.get("trainable_token_indices") or config.get("token_indices")
    if isinstance(positions, dict):
        positions = next((ids for module, ids in positions.items() if layer.endswith(module)), None)
    if name not in start or not isinstance(positions, list) or not all(type(row) is int for row in positions):
        plan.unknown[name] = "its trainable tokens have no place in the base"
        return
    try:
        plan.updates[name] = updates.new_rows(start[name], rows, positions)
    except data.NoData as reason:
        plan.unknown[name] = str(reason)
