"""`torch.nn.Module`: its containers, wrappers and methods."""

import copy
from dataclasses import replace

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Const,
    Dict,
    Function,
    Instance,
    List,
    Value,
    Weight,
)
from weightlint.code.domain.knowledge import known, part_of
from weightlint.code.evaluate.assignment import set_attribute
from weightlint.code.evaluate.calls import invoke
from weightlint.code.library.copying import deep_copy
from weightlint.code.library.tensors import registered
from weightlint.code.models.layout import layout_of
from weightlint.code.models.networks import FixedBlueprint, Network, OwnState, Part
from weightlint.code.rules import state_dicts
from weightlint.code.state import recalling
from weightlint.code.state.call import Call
from weightlint.code.state.table import chained, harmless, knows, opaque
from weightlint.formats.wrappers import WRAPPERS

CONTAINERS = ("Sequential", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict")
#: For each call that makes a wrapper: its class, and the attribute that holds the model.
_MAKERS = {maker: (kind, wrapper.attribute) for wrapper in WRAPPERS for maker, kind in wrapper.makers}
#: A stack of more layers is unknown.
MAX_LAYERS = 255


def _container_methods(names: str) -> list[str]:
    return [f"torch.nn.{kind}.{name}" for kind in CONTAINERS for name in names.split()]


chained("to to_empty cpu cuda half float bfloat16 double type eval train requires_grad_", prefix="torch.nn.Module.")
chained("to cpu cuda half float eval", prefix="pickled.Module.")
chained("torch.nn.SyncBatchNorm.convert_sync_batchnorm torch.nn.Module.share_memory")
harmless("named_parameters buffers named_buffers zero_grad forward compile", prefix="torch.nn.Module.")
harmless("register_forward_hook register_forward_pre_hook register_full_backward_hook", prefix="torch.nn.Module.")
# Any library's functions that only measure a model or log it.
harmless("*.calculate_* *.compute_* *.count_* *.estimate_* *.summary *.parameter_count* *.FlopCountAnalysis")
harmless("*.get_model_complexity_info wandb.watch unknown.add_graph")
opaque(*_container_methods("insert pop"))


@knows(*CONTAINERS, prefix="torch.nn.")
def _container(call: Call) -> Value:
    network = Network(call.name)
    _add_children(call.with_receiver(network, f"{call.name}.__init__"))
    return network


@knows(*_container_methods("__init__ append extend update"))
def _add_children(call: Call) -> Value | None:
    network, given = call.get(0), call.values[1:]
    if not isinstance(network, Network):
        return None
    takes_modules = call.name.endswith(("Sequential.__init__", ".append"))
    is_each_a_module = takes_modules and not any(isinstance(argument, Dict) for argument in given)
    source = List(given) if is_each_a_module or not given else given[0]
    items = call.heap.elements(source)
    call.heap.doubt(network, source.guessed)
    may_be_dict = is_each_a_module and given == [UNKNOWN] and not network.slots
    # In a loop whose rounds were not counted, a container from before it gets any number of layers.
    is_repeated = call.run.flow.is_any_round and not call.name.endswith("__init__")
    if items is None or may_be_dict or is_repeated or not call.complete:
        call.heap.escape(network, source)
    elif isinstance(source, Dict):
        for name, module in source.slots.items():
            set_attribute(call.frame, network, str(name), module)
    else:
        for index, item in enumerate(items, len(network.children())):
            _add_child(call, network, index, item)
    return network


def _add_child(call: Call, network: Network, index: int, item: Value) -> None:
    """The item is a module, or a pair of a name and a module."""
    name: Value = Const(index)
    module = item
    if isinstance(item, List) and len(item.slots) == 2:
        name, module = item.items
    if not isinstance(name, Const):
        call.heap.open(network)
    if not isinstance(module, Network | Weight):
        module = UNKNOWN
    set_attribute(call.frame, network, str(known(name)), module)


@knows("torch.nn.TransformerEncoder torch.nn.TransformerDecoder")
def _stack(call: Call) -> Value:
    layer = call.get(0, "encoder_layer", call.get(None, "decoder_layer"))
    num_layers = call.get(1, "num_layers")
    count = known(num_layers)
    layers = Network("torch.nn.ModuleList")
    layers.guessed = num_layers.guessed
    if isinstance(count, int) and 0 <= count <= MAX_LAYERS:
        for index in range(count):
            layers.slots[str(index)] = deep_copy(call.run, layer)
    else:
        layers.open = True
    return Network(call.name, {"layers": layers, "norm": call.get(2, "norm", NONE)})


@knows(*_MAKERS)
def _wrap(call: Call) -> Value:
    kind, attribute = _MAKERS[call.name]
    is_compile = call.name == "torch.compile"
    inner = call.get(0, "module", call.get(None, "model"))
    if is_compile and isinstance(inner, Function):
        return inner
    if not isinstance(inner, Network):
        if is_compile:  # It may be a function.
            return UNKNOWN
        inner = UNKNOWN
    wrapper = Network(f"torch.nn.{kind}", {attribute: inner})
    wrapper.wraps = attribute
    if is_compile:
        wrapper.delegate = attribute
    return wrapper


@knows("torch.optim.swa_utils.AveragedModel")
def _averaged(call: Call) -> Value:
    model = deep_copy(call.run, call.get(0, "model"))
    return Network("torch.nn.Module", {"n_averaged": Weight((), registered=True), "module": model})


@knows("torch.nn.Transformer torch.nn.Lazy* torch.nn.Embedding.from_pretrained timm.create_model timm.models.*")
@knows("torchvision.models.* torchaudio.models.* segmentation_models_pytorch.* monai.networks.nets.*")
def _foreign_model(call: Call) -> Value:
    if "Weights" in call.name or "weight" in call.last_name:
        return UNKNOWN
    call.heap.escape(*call.values)
    return Network.foreign()


@knows("torch.nn.Module.apply")
def _apply(call: Call) -> Value:
    network = call.get(0)
    invoke(call.get(1, "fn"), call.passing(part_of(network)))
    return network


@knows("modules named_modules children named_children get_submodule", prefix="torch.nn.Module.")
@knows(*_container_methods("items values"))
def _some_modules(call: Call) -> Value:
    return part_of(call.get(0))


@knows("register_load_state_dict_pre_hook _register_load_state_dict_pre_hook", prefix="torch.nn.Module.")
@knows("register_load_state_dict_post_hook _register_state_dict_hook", prefix="torch.nn.Module.")
def _register_hook(call: Call) -> Value:
    network = call.get(0)
    if isinstance(network, Network):
        call.heap.set_field(network, "loads_its_own_way", True)
    return UNKNOWN


@knows("torch.nn.Module.register_buffer torch.nn.Module.register_parameter")
def _register_tensor(call: Call) -> Value | None:
    name = known(call.get(1, "name"))
    if not isinstance(name, str):
        return None
    tensor = call.get(2, "tensor", call.get(None, "param"))
    persistent = call.get(3, "persistent", Const(True))
    set_attribute(call.frame, call.get(0), name, registered(tensor, persistent, call.name.endswith("buffer")))
    return NONE


@knows("torch.nn.Module.state_dict")
def _state_dict(call: Call) -> Value:
    network = call.get(0)
    if not isinstance(network, Network) or len(call.values) > 1 or network.may_be_wrapped:
        return UNKNOWN
    # The dict is filled later, and the code may replace a layer before then.
    snapshot = copy.copy(network)
    snapshot.slots = dict(network.slots)

    def tensors() -> dict[str, Value] | None:
        # An adapter is traced to the network itself.
        layout = layout_of(call.run, network if call.run.libraries.adapted else snapshot)
        state.guessed |= layout.guessed
        if layout.open:
            return None
        own: dict[str, Value] = {}
        for name, weight in layout.weights.items():
            own[name] = replace(weight, registered=False, is_models_own=True)
            own[name].guessed = layout.guessed
        return own

    state = OwnState(tensors)
    state.network = network
    return state


@knows("pickled.Module.state_dict")
def _pickled_state(call: Call) -> Value:
    module = call.get(0)
    if not isinstance(module, Instance) or module.open:
        return UNKNOWN
    return module.slots.get("_state", UNKNOWN)


@knows("torch.nn.Module.load_state_dict unknown.load_state_dict")
def _load_state_dict(call: Call) -> Value:
    network, state = call.get(0), call.get(1, "state_dict")
    if call.run.past and isinstance(state, Dict):
        network = _as_a_run_saw_it(call, state) or network
    if isinstance(network, Network):
        if isinstance(state, Dict) and (state.load or state.picked_from):
            state_dicts.check(call, network, state, call.get(2, "strict", Const(True)))
        elif isinstance(state, Instance) and state.kind == "pickled.Module":
            state_dicts.report_whole_model(call, network, state)
    call.run.uncertainty.blind_calls += 1
    return UNKNOWN


def _as_a_run_saw_it(call: Call, state: Dict) -> Network | None:
    """The model of the last real run, unless reading tells all of it."""
    network = call.get(0)
    if isinstance(network, Network):
        layout = layout_of(call.run, network)
        if not (layout.open or layout.guessed or network.may_be_wrapped):
            return None
    load = recalling.load_into(call, (state.picked_from or state).saved_in)
    return Part(FixedBlueprint(load.target)) if load else None


@knows("torch.nn.modules.utils.consume_prefix_in_state_dict_if_present")
def _consume_prefix(call: Call) -> Value | None:
    state, prefix = call.get(0, "state_dict"), known(call.get(1, "prefix"))
    if not isinstance(state, Dict) or not isinstance(prefix, str):
        return None
    for key, value in list(state.slots.items()):
        if isinstance(key, str) and key.startswith(prefix):
            call.heap.write(state, key, None)
            call.heap.write(state, key.removeprefix(prefix), value)
    return NONE
