"""Tensors and devices. The rest of torch changes no checkpoint and no model's names."""

from dataclasses import replace

from weightlint.code.domain.abstract import NONE, UNKNOWN, Const, Inside, List, Pattern, Value, Weight
from weightlint.code.domain.folding import fold
from weightlint.code.domain.knowledge import items_of, known
from weightlint.code.state.table import Call, chained, knows, opaque


@knows("torch.* torch.Tensor.* torch.nn.utils.clip_grad*")
def _other(call: Call) -> Value:
    call.run.asked_for_gpu |= call.name.startswith(
        ("torch.cuda.", "torch.mps.", "torch.xpu.", "torch.accelerator.", "torch.backends.")
    )
    return UNKNOWN


@knows("resize_ resize_as_ squeeze_ unsqueeze_ t_ transpose_ set_", prefix="torch.Tensor.")
def _reshape_in_place(call: Call) -> Value:
    if isinstance(weight := call.get(0), Weight):
        weight.shape = None
    return UNKNOWN


@knows("torch.Tensor.copy_")
def _copy_into(call: Call) -> Value:
    weight, source = call.get(0), call.get(1, "src")
    if isinstance(weight, Weight) and weight.is_models_own:
        weight.is_models_own = False if source.load else None
    return UNKNOWN


opaque("torch.nn.utils.* torch.ao.* torch.quantization.* torch.distributed.fsdp.* torch.fx.*")


chained("requires_grad_ normal_ uniform_ zero_ fill_", prefix="torch.Tensor.")


@knows("to cpu cuda half float bfloat16 double type contiguous pin_memory", prefix="torch.Tensor.")
def _converted(call: Call) -> Value:
    """A parameter stays one only if there was nothing to convert."""
    weight = call.get(0)
    return replace(weight) if isinstance(weight, Weight) and not weight.registered else UNKNOWN


@knows("torch.Tensor.clone torch.Tensor.detach")
@knows("torch.zeros_like torch.ones_like torch.empty_like torch.randn_like torch.tril torch.triu")
def _same_shape(call: Call) -> Value:
    weight = call.get(0)
    return replace(weight, registered=False) if isinstance(weight, Weight) else UNKNOWN


@knows("torch.Tensor.size torch.Tensor.dim")
def _size(call: Call) -> Value:
    weight = call.get(0)
    if not isinstance(weight, Weight) or (shape := weight.whole_shape) is None:
        return UNKNOWN
    if call.name.endswith("dim"):
        return Const(len(shape))
    return fold(shape.__getitem__, call.get(1, "dim", Const(slice(None)))) or UNKNOWN


@knows("torch.zeros torch.ones torch.empty torch.randn torch.rand torch.full")
def _new(call: Call) -> Value:
    sizes = items_of(first) if isinstance(first := call.get(0, "size"), List) else call.args
    if not sizes or not call.complete or (len(sizes) == 1 and not isinstance(known(sizes[0]), int)):
        return Weight(None)
    weight = Weight(tuple(size if isinstance(size := known(one), int) else None for one in sizes), sizes=tuple(sizes))
    call.run.guesses += any(size.guessed for size in sizes)
    return weight


@knows("torch.tensor torch.arange torch.linspace torch.eye torch.Tensor torch.FloatTensor torch.from_numpy")
def _of_unknown_shape(call: Call) -> Value:
    return Weight(None)


@knows("torch.nn.Parameter torch.nn.parameter.Parameter torch.nn.Buffer")
def _parameter(call: Call) -> Value:
    return registered(call.get(0, "data"), call.get(None, "persistent", Const(True)))


def registered(tensor: Value, persistent: Value) -> Value:
    """As a module's parameter or buffer."""
    if known(tensor, UNKNOWN) is None:
        return NONE
    if not isinstance(persistent, Const):
        return UNKNOWN
    if isinstance(tensor, Weight):
        return (
            tensor if tensor.registered else Weight(tensor.shape, registered=bool(persistent.value), sizes=tensor.sizes)
        )
    return Weight(None, registered=bool(persistent.value))


@knows("torch.is_tensor")
def _is_tensor(call: Call) -> Value:
    value = call.get(0)
    return UNKNOWN if value is UNKNOWN or isinstance(value, Inside) else Const(isinstance(value, Weight))


@knows("torch.device")
def _device(call: Call) -> Value:
    """A device goes by its name."""
    name = call.get(0, "type")
    return name if isinstance(name, Const | Pattern) else UNKNOWN
