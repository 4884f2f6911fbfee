"""Tensors and devices. The rest of torch changes no checkpoint and no model's names."""

from collections.abc import Iterable
from dataclasses import replace

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Const,
    Inside,
    List,
    Pattern,
    Shape,
    Value,
    Weight,
)
from weightlint.code.domain.folding import fold
from weightlint.code.domain.knowledge import is_none, items_of, known
from weightlint.code.rules import copy_loops
from weightlint.code.state.call import Call
from weightlint.code.state.table import chained, harmless, knows, opaque

harmless("torch.* torch.Tensor.* torch.nn.utils.clip_grad*")
opaque("torch.nn.utils.* torch.ao.* torch.quantization.* torch.distributed.fsdp.* torch.fx.*")
chained("requires_grad_ normal_ uniform_ zero_ fill_", prefix="torch.Tensor.")


@knows("cuda.* mps.* xpu.* accelerator.* backends.*", prefix="torch.")
def _ask_about_gpu(call: Call) -> Value:
    call.run.note(call.run.libraries.gpu_queries, [call.name])
    return UNKNOWN


@knows("resize_ resize_as_ squeeze_ unsqueeze_ t_ transpose_ set_", prefix="torch.Tensor.")
def _reshape_in_place(call: Call) -> Value:
    weight = call.get(0)
    if isinstance(weight, Weight):
        call.heap.set_field(weight, "shape", None)
    return UNKNOWN


@knows("torch.Tensor.copy_")
def _copy_into(call: Call) -> Value:
    weight, source = call.get(0), call.get(1, "src")
    if isinstance(weight, Weight) and weight.is_models_own:
        if isinstance(source, Weight):
            copy_loops.check_shapes(call, weight, source)
        call.heap.set_field(weight, "is_models_own", False if source.load else None)
    return UNKNOWN


@knows("to cpu cuda half float bfloat16 double type contiguous pin_memory", prefix="torch.Tensor.")
def _converted(call: Call) -> Value:
    """A parameter stays one only if there was nothing to convert."""
    weight = call.get(0)
    if not isinstance(weight, Weight) or weight.registered:
        return UNKNOWN
    return replace(weight)


@knows("torch.Tensor.clone torch.Tensor.detach")
@knows("torch.zeros_like torch.ones_like torch.empty_like torch.randn_like torch.tril torch.triu")
def _same_shape(call: Call) -> Value:
    weight = call.get(0)
    if not isinstance(weight, Weight):
        return UNKNOWN
    return replace(weight, registered=False)


@knows("torch.Tensor.size torch.Tensor.dim numpy.shape")
def _size(call: Call) -> Value:
    weight = call.get(0)
    if not isinstance(weight, Weight) or weight.whole_shape is None:
        return UNKNOWN
    if call.last_name == "dim":
        return Const(len(weight.whole_shape))
    every_axis = Const(slice(None))
    return fold(weight.whole_shape.__getitem__, call.get(1, "dim", every_axis)) or UNKNOWN


@knows("torch.zeros torch.ones torch.empty torch.randn torch.rand torch.full")
def _new(call: Call) -> Value:
    first = call.get(0, "size")
    sizes = items_of(first) if isinstance(first, List) else call.args
    if not sizes or not call.complete:
        return Weight(None)
    shape = as_shape(map(known, sizes))
    if shape == (None,):  # That one argument may be a whole shape.
        return Weight(None)
    if any(size.guessed for size in sizes):
        call.run.uncertainty.guesses += 1
    return Weight(shape, sizes=tuple(sizes))


def as_shape(sizes: Iterable[object]) -> Shape:
    """Whatever is no integer is an unknown size."""
    return tuple(size if isinstance(size, int) else None for size in sizes)


@knows("torch.tensor torch.arange torch.linspace torch.eye torch.Tensor torch.FloatTensor torch.from_numpy")
def _of_unknown_shape(call: Call) -> Value:
    return Weight(None)


@knows("torch.nn.Parameter torch.nn.parameter.Parameter torch.nn.Buffer")
def _parameter(call: Call) -> Value:
    return registered(call.get(0, "data"), call.get(None, "persistent", Const(True)), call.name.endswith("Buffer"))


def registered(tensor: Value, persistent: Value, is_buffer: bool) -> Value:
    """The tensor as a module's parameter or buffer."""
    if is_none(tensor):
        return NONE
    if not isinstance(persistent, Const):
        return UNKNOWN
    is_saved = bool(persistent.value)
    if not isinstance(tensor, Weight):
        return Weight(None, registered=is_saved, is_buffer=is_buffer)
    if tensor.registered:
        return tensor
    return Weight(tensor.shape, registered=is_saved, is_buffer=is_buffer, sizes=tensor.sizes)


@knows("torch.is_tensor")
def _is_tensor(call: Call) -> Value:
    value = call.get(0)
    if value is UNKNOWN or isinstance(value, Inside):
        return UNKNOWN
    return Const(isinstance(value, Weight))


@knows("torch.device")
def _device(call: Call) -> Value:
    """A device goes by its name."""
    name = call.get(0, "type")
    if isinstance(name, Const | Pattern):
        return name
    return UNKNOWN
