"""Lightning and accelerate: loading through a model's class, and the wrappers that they may put around it."""

from dataclasses import replace

from weightlint.code.domain.abstract import NONE, UNKNOWN, Class, Const, Dict, External, Function, List, Load, Value
from weightlint.code.domain.knowledge import is_none, known
from weightlint.code.evaluate import checkpoints
from weightlint.code.evaluate.calls import instantiate, invoke
from weightlint.code.evaluate.classes import find_member
from weightlint.code.models.networks import Network
from weightlint.code.rules import state_dicts, weight_files
from weightlint.code.state.call import Call
from weightlint.code.state.disk import ANY_PATH
from weightlint.code.state.report import Violation, report
from weightlint.code.state.table import knows
from weightlint.wording import quoted

#: The keywords of `load_from_checkpoint` that are not for the model.
_OWN_KEYWORDS = ("checkpoint_path", "map_location", "strict", "weights_only")
#: With one of these, the model or the checkpoint may change before they meet.
_HOOKS = ("on_load_checkpoint", "configure_model", "strict_loading")
_FOUND_BY_LIGHTNING = ("best", "last", "hpc")


@knows("lightning.LightningModule.load_from_checkpoint lightning.pytorch.LightningModule.load_from_checkpoint")
@knows("pytorch_lightning.LightningModule.load_from_checkpoint")
def _load_from_checkpoint(call: Call) -> Value:
    load, checkpoint = weight_files.read(call, 1, "checkpoint_path")
    call.run.uncertainty.blind_calls += 1
    cls, saved = call.get(0), checkpoints.loaded_value(checkpoint, load)
    if not (checkpoint and isinstance(cls, Class) and isinstance(saved, Dict)):
        return UNKNOWN
    if any(find_member(call.run, cls, hook) for hook in _HOOKS):
        return UNKNOWN
    state = _saved_state(call, saved, load)
    if not isinstance(state, Dict):
        return UNKNOWN
    arguments = _constructor_arguments(call, cls, saved)
    if arguments is None:
        return UNKNOWN
    model = instantiate(cls, call.passing(**arguments))
    if isinstance(model, Network):
        strict = call.get(None, "strict", model.slots.get("strict_loading", Const(True)))
        state_dicts.check(call, model, state, strict)
    return model


@knows("lightning*.Trainer pytorch_lightning*.Trainer")
def _trainer(call: Call) -> Value:
    return External("lightning.Trainer")


@knows("fit validate test predict", prefix="lightning.Trainer.")
def _run_stage(call: Call) -> None:
    """With `ckpt_path`, it loads. In any case it may then change the model, and write files."""
    model, path = call.get(0, "model"), call.kwargs.get("ckpt_path", NONE)
    is_absent = is_none(path) and not path.guessed
    if not is_absent and known(path) not in _FOUND_BY_LIGHTNING:
        _resume(call, model)
    call.run.disk.note(call.run.disk.created, ANY_PATH)


def _resume(call: Call, model: Value) -> None:
    load, checkpoint = weight_files.read(call, None, "ckpt_path")
    saved = checkpoints.loaded_value(checkpoint, load)
    if not (checkpoint and isinstance(saved, Dict)):
        return
    state = _saved_state(call, saved, load)
    if not (isinstance(model, Network) and model.cls and isinstance(state, Dict)):
        return
    if any(find_member(call.run, model.cls, hook) for hook in _HOOKS):
        return
    if isinstance(setup := find_member(call.run, model.cls, "setup"), Function):
        invoke(replace(setup, receiver=model), call.passing(Const(call.last_name)))
    state_dicts.check(call, model, state, model.slots.get("strict_loading", Const(True)))


def _saved_state(call: Call, saved: Dict, load: Load) -> Value | None:
    state = saved.slots.get("state_dict")
    if state is None:
        message = f"{quoted(load.name)} has no `state_dict`, so Lightning did not save it. Use `load_state_dict`."
        report(call.frame, Violation("wrong-loader", message, call.span, raises="KeyError"), load)
    return state


def _constructor_arguments(call: Call, cls: Class, saved: Dict) -> dict[str, Value] | None:
    """The saved hyperparameters under the call's own; None where Lightning would pass them some other way."""
    stored = saved.slots.get("hyper_parameters", Dict())
    if not isinstance(stored, Dict) or not isinstance(find_member(call.run, cls, "__init__"), Function):
        return None
    if not call.complete or len(call.args) > 3:
        return None
    if known(saved.slots.get("hparams_name")) not in (None, "kwargs"):
        return None
    arguments = {str(name): value for name, value in stored.slots.items()}
    for name, value in call.kwargs.items():
        if name not in _OWN_KEYWORDS:
            arguments[name] = value
    if "hparams_file" in arguments or "_instantiator" in arguments:
        return None
    return arguments


@knows("torch.nn.Module.save_hyperparameters")
def _save_hyperparameters(call: Call) -> Value:
    """Known only in the outermost `__init__`: Lightning collects the arguments of those around it too."""
    model, function = call.get(0), call.frame.function
    if not (isinstance(model, Network) and model.cls and function):
        return NONE
    signature = function.node.args
    if len(call.args) > 1 or signature.kwarg:
        return NONE
    initializer = find_member(call.run, model.cls, "__init__")
    if not isinstance(initializer, Function) or initializer.node is not function.node:
        return NONE
    hparams = Dict()
    hparams.is_config = True
    for parameter in signature.args[1:] + signature.kwonlyargs:
        hparams.slots[parameter.arg] = call.frame.scope.slots.get(parameter.arg, UNKNOWN)
    call.heap.write(model, "hparams", hparams)
    return NONE


@knows("accelerate.Accelerator")
def _accelerator(call: Call) -> Value:
    return External(call.name)


@knows("prepare prepare_model", prefix="accelerate.Accelerator.")
def _prepare(call: Call) -> Value | None:
    """Whether a model is wrapped depends on how the script is launched."""
    results: list[Value] = []
    for argument in call.args:
        if isinstance(argument, Network):
            call.heap.set_field(argument, "may_be_wrapped", True)
            results.append(argument)
        else:
            results.append(UNKNOWN)
    if not results or not call.complete:
        return None
    if len(results) > 1 and call.last_name == "prepare":
        return List(results, tuple)
    return results[0]


@knows("accelerate.Accelerator.unwrap_model")
def _unwrap(call: Call) -> Value | None:
    model = call.get(0, "model")
    if isinstance(model, Network) and not model.wraps:
        return model
    return None
