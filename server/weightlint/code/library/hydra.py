"""Hydra: composing a config, and making the object that one names."""

import os

from weightlint.code.configs import config_files, hydra_defaults, trees
from weightlint.code.configs.interpolation import interpolated
from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Dict,
    List,
    Supplier,
    Value,
)
from weightlint.code.domain.knowledge import known
from weightlint.code.evaluate.calls import invoke
from weightlint.code.library.configs import overrides
from weightlint.code.state.call import Call
from weightlint.code.state.imports import by_name
from weightlint.code.state.table import knows


@knows("hydra.main")
def _main(call: Call) -> Value:
    config = _composed(call, call.get(0, "config_path", NONE), call.get(1, "config_name"), call.run.libraries.arguments)
    return Supplier([config], {})


@knows("hydra.initialize hydra.initialize_config_dir")
def _initialize(call: Call) -> Value:
    call.run.libraries.config_folder = call.get(0, "config_path", call.get(None, "config_dir", NONE))
    return UNKNOWN


@knows("hydra.compose")
def _compose(call: Call) -> Value:
    arguments = overrides(call, call.get(1, "overrides"))
    return _composed(call, call.run.libraries.config_folder, call.get(0, "config_name"), arguments)


def _composed(call: Call, folder: Value, name: Value, arguments: list[str]) -> Value:
    """It is a guess, since the command line can override any of it."""
    folder_text, name_text = known(folder, UNKNOWN), known(name)
    if not isinstance(folder_text, str | None) or not isinstance(name_text, str):
        return UNKNOWN
    config_folder = os.path.normpath(os.path.join(os.path.dirname(call.frame.block.path), folder_text or ""))
    tree, settings = hydra_defaults.compose(call.run.project, config_folder, name_text, arguments)
    return interpolated(trees.merged(tree, config_files.from_overrides(settings)))


@knows("hydra.utils.instantiate hydra.utils.call")
def _instantiate(call: Call) -> Value | None:
    config = call.get(0, "config")
    if not isinstance(config, Dict) or config.open or not call.complete:
        return None
    # Hydra merges a dict that is passed with the one in the config.
    if any(isinstance(value, Dict) and name in config.slots for name, value in call.kwargs.items()):
        return None
    entries = {str(key): call.heap.as_guess(value, config.guessed) for key, value in config.slots.items()}
    entries |= call.kwargs
    entries.pop("_convert_", None)
    target = known(entries.pop("_target_", None))
    may_be_partial = known(entries.pop("_partial_", NONE), True)
    if not isinstance(target, str) or may_be_partial or "_args_" in entries or "_recursive_" in entries:
        return None
    arguments = {name: _nested(call, value) for name, value in entries.items()}
    result = invoke(by_name(call.frame, target), call.passing(*call.args[1:], **arguments))
    return call.heap.as_guess(result, config.guessed)


def _nested(call: Call, value: Value) -> Value:
    """An argument with a target of its own is made too. One with a target further down is unknown."""
    if isinstance(value, Dict) and "_target_" in value.slots:
        return _instantiate(call.passing(value)) or UNKNOWN
    if isinstance(value, Dict | List):
        entries = known(value)
        if entries is None or "_target_" in str(entries):
            return UNKNOWN
    return value
