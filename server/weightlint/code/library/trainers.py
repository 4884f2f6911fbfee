"""Lightning and accelerate: loading through a model's class, and the wrappers that they may put around it."""

from weightlint.code.domain.abstract import NONE, UNKNOWN, Class, Const, Dict, External, Function, List, Value
from weightlint.code.domain.knowledge import known
from weightlint.code.evaluate import checkpoints
from weightlint.code.evaluate.calls import instantiate
from weightlint.code.evaluate.classes import find_member
from weightlint.code.models.networks import Network
from weightlint.code.rules import state_dicts, weight_files
from weightlint.code.state.report import Violation, report
from weightlint.code.state.table import Call, knows
from weightlint.wording import quoted

_LIGHTNING = ("lightning", "lightning.pytorch", "pytorch_lightning")
#: The keywords of `load_from_checkpoint` that are not for the model.
_OWN_KEYWORDS = ("checkpoint_path", "map_location", "strict", "weights_only")
#: With one of these, the model or the checkpoint may change before they meet.
_HOOKS = ("on_load_checkpoint", "configure_model", "strict_loading")


@knows(*(f"{package}.LightningModule.load_from_checkpoint" for package in _LIGHTNING))
def _load_from_checkpoint(call: Call) -> Value:
    load, checkpoint = weight_files.read(call, 1, "checkpoint_path")
    call.run.blind_calls += 1
    cls, saved = call.get(0), checkpoints.as_value(checkpoint.root if checkpoint else None, load)
    if not (checkpoint and isinstance(cls, Class) and isinstance(saved, Dict)):
        return UNKNOWN
    if any(find_member(call.run, cls, hook) for hook in _HOOKS):
        return UNKNOWN
    if not (state := saved.slots.get("state_dict")):
        message = f"{quoted(load.name)} has no `state_dict`, so Lightning did not save it. Use `load_state_dict`."
        report(call.frame, Violation("wrong-loader", message, call.span, raises="KeyError"), load)
    if not isinstance(state, Dict) or (arguments := _arguments(call, cls, saved)) is None:
        return UNKNOWN
    if isinstance(model := instantiate(cls, call.passing(**arguments)), Network):
        strict = call.get(None, "strict", model.slots.get("strict_loading", Const(True)))
        state_dicts.check(call, model, state, strict)
    return model


def _arguments(call: Call, cls: Class, saved: Dict) -> dict[str, Value] | None:
    """The saved hyperparameters under the call's own; None where Lightning would pass them some other way."""
    stored, initializer = saved.slots.get("hyper_parameters", Dict()), find_member(call.run, cls, "__init__")
    if not (isinstance(stored, Dict) and isinstance(initializer, Function) and call.complete) or call.args[3:]:
        return None
    arguments = stored.slots | {name: value for name, value in call.kwargs.items() if name not in _OWN_KEYWORDS}
    is_by_name = known(saved.slots.get("hparams_name", NONE)) in (None, "kwargs")
    is_plain = is_by_name and arguments.keys().isdisjoint({"hparams_file", "_instantiator"})
    return {str(name): value for name, value in arguments.items()} if is_plain else None


@knows("torch.nn.Module.save_hyperparameters")
def _save_hyperparameters(call: Call) -> Value:
    """Known only in the outermost `__init__`: Lightning collects the arguments of those around it too."""
    model, function = call.get(0), call.frame.function
    if not (isinstance(model, Network) and model.cls and function) or call.args[1:] or function.node.args.kwarg:
        return NONE
    if getattr(find_member(call.run, model.cls, "__init__"), "node", None) is function.node:
        names = [one.arg for one in (*function.node.args.args[1:], *function.node.args.kwonlyargs)]
        given = Dict({name: call.frame.scope.slots.get(name, UNKNOWN) for name in names})
        given.is_config = True
        call.run.heap.write(model, "hparams", given)
    return NONE


@knows("accelerate.Accelerator")
def _accelerator(call: Call) -> Value:
    return External(call.name)


@knows("prepare prepare_model", prefix="accelerate.Accelerator.")
def _prepare(call: Call) -> Value | None:
    """Whether a model is wrapped depends on how the script is launched."""
    prepared = [one if isinstance(one, Network) else UNKNOWN for one in call.args]
    for model in prepared:
        if isinstance(model, Network):
            model.may_be_wrapped = True
    if not (prepared and call.complete):
        return None
    return List(prepared, tuple) if prepared[1:] and call.name.endswith("prepare") else prepared[0]


@knows("accelerate.Accelerator.unwrap_model")
def _unwrap(call: Call) -> Value | None:
    model = call.get(0, "model")
    return model if isinstance(model, Network) and not model.wraps else None
