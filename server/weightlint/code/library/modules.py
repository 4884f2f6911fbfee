"""`torch.nn.Module`: its containers, wrappers and methods."""

import copy
from dataclasses import replace
from functools import partial

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Const,
    Dict,
    Function,
    Instance,
    LazyDict,
    List,
    Value,
    Weight,
)
from weightlint.code.domain.escaping import escape
from weightlint.code.domain.knowledge import items_of, known, part_of
from weightlint.code.evaluate.access import set_attribute
from weightlint.code.evaluate.calls import invoke
from weightlint.code.library.objects import deep_copy
from weightlint.code.library.tensors import registered
from weightlint.code.models.layout import layout_of
from weightlint.code.models.networks import Network
from weightlint.code.rules import state_dicts
from weightlint.code.state.table import Call, chained, harmless, knows, opaque
from weightlint.formats.wrappers import WRAPPERS

CONTAINERS = ("Sequential", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict")
#: For each call that makes a wrapper: its class, and the attribute that holds the model.
_MAKERS = {maker: (kind, wrapper.attribute) for wrapper in WRAPPERS for maker, kind in wrapper.makers}


def _methods(names: str) -> list[str]:
    return [f"torch.nn.{kind}.{name}" for kind in CONTAINERS for name in names.split()]


@knows(*CONTAINERS, prefix="torch.nn.")
def _container(call: Call) -> Value:
    network = Network(call.name)
    _fill(Call(call.frame, call.node, [network, *call.args], call.kwargs, call.complete, f"{call.name}.__init__"))
    return network


@knows(*_methods("__init__ append extend update"))
def _fill(call: Call) -> Value | None:
    network, given = call.get(0), call.values[1:]
    if not isinstance(network, Network):
        return None
    one_by_one = call.name.endswith(("Sequential.__init__", ".append")) and not any(
        isinstance(one, Dict) for one in given
    )
    source = List(given) if one_by_one or not given else given[0]
    items = items_of(source)
    network.guessed |= source.guessed
    if items is None or not call.complete or (one_by_one and given == [UNKNOWN] and not network.slots):
        escape(network, source)
    elif isinstance(source, Dict):
        for name, module in source.slots.items():
            set_attribute(call.frame, network, str(name), module)
    else:
        for index, item in enumerate(items, len(network.children())):
            name, module = item.items if isinstance(item, List) and len(item.slots) == 2 else (Const(index), item)
            network.open |= not isinstance(name, Const)
            set_attribute(
                call.frame, network, str(known(name)), module if isinstance(module, Network | Weight) else UNKNOWN
            )
    return network


opaque(*_methods("insert pop"))


@knows("torch.nn.TransformerEncoder torch.nn.TransformerDecoder")
def _stack(call: Call) -> Value:
    layer, count = call.get(0, "encoder_layer", call.get(None, "decoder_layer")), call.get(1, "num_layers")
    layers = Network("torch.nn.ModuleList")
    layers.open, layers.guessed = known(count, -1) not in range(256), count.guessed
    layers.slots = {str(index): deep_copy(call.run, layer) for index in range(0 if layers.open else known(count))}
    return Network(call.name, {"layers": layers, "norm": call.get(2, "norm", NONE)})


@knows(*_MAKERS)
def _wrap(call: Call) -> Value:
    kind, attribute = _MAKERS[call.name]
    inner = call.get(0, "module", call.get(None, "model"))
    if not isinstance(inner, Network) and call.name == "torch.compile":
        return inner if isinstance(inner, Function) else UNKNOWN
    wrapper = Network(f"torch.nn.{kind}", {attribute: inner if isinstance(inner, Network) else UNKNOWN})
    wrapper.wraps = attribute
    wrapper.delegate = attribute if call.name == "torch.compile" else ""
    return wrapper


@knows("torch.optim.swa_utils.AveragedModel")
def _averaged(call: Call) -> Value:
    model = deep_copy(call.run, call.get(0, "model"))
    return Network("torch.nn.Module", {"n_averaged": Weight((), registered=True), "module": model})


@knows("torch.nn.Transformer torch.nn.Lazy* torch.nn.Embedding.from_pretrained timm.create_model timm.models.*")
@knows("torchvision.models.* torchaudio.models.* segmentation_models_pytorch.* monai.networks.nets.*")
def _foreign_model(call: Call) -> Value:
    if "Weights" in call.name or "weight" in call.name.rpartition(".")[2]:
        return UNKNOWN
    escape(*call.values)
    return Network.foreign()


chained("to to_empty cpu cuda half float bfloat16 double type eval train requires_grad_", prefix="torch.nn.Module.")
chained("to cpu cuda half float eval", prefix="pickled.Module.")
chained("torch.nn.SyncBatchNorm.convert_sync_batchnorm torch.nn.Module.share_memory")


@knows("torch.nn.Module.apply")
def _apply(call: Call) -> Value:
    invoke(call.get(1, "fn"), call.passing(part_of(call.get(0))))
    return call.get(0)


harmless("parameters named_parameters buffers named_buffers zero_grad forward compile", prefix="torch.nn.Module.")
harmless("register_forward_hook register_forward_pre_hook register_full_backward_hook", prefix="torch.nn.Module.")


@knows("modules named_modules children named_children get_submodule", prefix="torch.nn.Module.")
@knows(*_methods("items values"))
def _some_modules(call: Call) -> Value:
    return part_of(call.get(0))


@knows("register_load_state_dict_pre_hook _register_load_state_dict_pre_hook", prefix="torch.nn.Module.")
@knows("register_load_state_dict_post_hook _register_state_dict_hook", prefix="torch.nn.Module.")
def _hook(call: Call) -> Value:
    if isinstance(network := call.get(0), Network):
        network.loads_its_own_way = True
    return UNKNOWN


@knows("torch.nn.Module.register_buffer torch.nn.Module.register_parameter")
def _register(call: Call) -> Value | None:
    if not isinstance(name := known(call.get(1, "name")), str):
        return None
    tensor = call.get(2, "tensor", call.get(None, "param"))
    set_attribute(call.frame, call.get(0), name, registered(tensor, call.get(3, "persistent", Const(True))))
    return NONE


@knows("torch.nn.Module.state_dict")
def _state_dict(call: Call) -> Value:
    network = call.get(0)
    if not isinstance(network, Network) or len(call.values) > 1 or network.may_be_wrapped:
        return UNKNOWN

    def tensors(snapshot: Network) -> dict[str, Value] | None:
        layout = layout_of(call.run, network if call.run.adapted else snapshot)
        state.guessed |= layout.guessed
        if layout.open:
            return None
        return {name: replace(weight, registered=False, is_models_own=True) for name, weight in layout.weights.items()}

    snapshot = copy.copy(network)
    snapshot.slots = dict(network.slots)
    state = LazyDict(partial(tensors, snapshot))
    return state


@knows("pickled.Module.state_dict")
def _pickled_state(call: Call) -> Value:
    module = call.get(0)
    return module.slots["_state"] if isinstance(module, Instance) and not module.open else UNKNOWN


@knows("torch.nn.Module.load_state_dict unknown.load_state_dict")
def _load_state_dict(call: Call) -> Value:
    network, state = call.get(0), call.get(1, "state_dict")
    if isinstance(network, Network) and isinstance(state, Dict) and (state.load or state.picked_from):
        state_dicts.check(call, network, state, call.get(2, "strict", Const(True)))
    elif isinstance(network, Network) and isinstance(state, Instance) and state.kind == "pickled.Module":
        state_dicts.report_whole_model(call, network, state)
    call.run.blind_calls += 1
    return UNKNOWN


@knows("torch.nn.modules.utils.consume_prefix_in_state_dict_if_present")
def _consume_prefix(call: Call) -> Value | None:
    state, prefix = call.get(0, "state_dict"), known(call.get(1, "prefix"))
    if not isinstance(state, Dict) or not isinstance(prefix, str):
        return None
    for key, value in list(state.slots.items()):
        if str(key).startswith(prefix):
            call.run.heap.write(state, key, None)
            call.run.heap.write(state, key.removeprefix(prefix), value)
    return NONE
