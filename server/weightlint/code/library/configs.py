"""The calls that read, merge and convert configs."""

import os
from collections.abc import Callable
from functools import partial

from weightlint.code.configs import config_files, hydra_defaults
from weightlint.code.domain.abstract import NONE, UNKNOWN, Class, Const, Dict, Instance, List, Supplier, Value
from weightlint.code.domain.knowledge import as_guess, items_of, known
from weightlint.code.evaluate.access import set_item
from weightlint.code.evaluate.calls import instantiate, invoke
from weightlint.code.state.disk import path_text
from weightlint.code.state.imports import by_name
from weightlint.code.state.table import Call, chained, harmless, knows
from weightlint.project.sources import Project

STEPS_PER_CONFIG = 2000


def _read(call: Call, parse: Callable[[Project, str], Value]) -> Value:
    source, disk = next(iter(call.values), UNKNOWN), call.run.disk
    if isinstance(source, Instance) and source.kind == "file":
        source = source.slots["name"]
    elif not call.name.startswith(("omegaconf.", "toml.")):
        return UNKNOWN
    if not (text := path_text(source)) or disk.has(disk.written, text) or not (found := disk.locate(text)):
        return UNKNOWN
    call.run.earn(STEPS_PER_CONFIG)
    tree = parse(call.run.project, found.path)
    return as_guess(tree, source.guessed or found.ambiguous)


@knows("json.load json.loads")
def _read_json(call: Call) -> Value:
    return _read(call, partial(config_files.read, dialect="json"))


@knows("yaml.load yaml.safe_load yaml.full_load yaml.unsafe_load")
def _read_yaml(call: Call) -> Value:
    return _read(call, partial(config_files.read, dialect="yaml"))


@knows("tomllib.load tomllib.loads tomli.load tomli.loads toml.load")
def _read_toml(call: Call) -> Value:
    return _read(call, config_files.read_toml)


@knows("omegaconf.OmegaConf.load")
def _load(call: Call) -> Value:
    return config_files.interpolated(_read(call, partial(config_files.read, dialect="omegaconf")))


def _as_tree(call: Call, source: Value) -> Value:
    """A copy of a dict, or the fields of a dataclass."""
    if isinstance(source, Class):
        source = instantiate(source, call.passing())
    if isinstance(source, Instance):
        fields = {name: _as_tree(call, one) if isinstance(one, Instance) else one for name, one in source.slots.items()}
        return as_guess(Dict(fields), source.guessed)
    return config_files.merged(UNKNOWN, source)


@knows("omegaconf.OmegaConf.create omegaconf.OmegaConf.structured omegaconf.DictConfig")
def _create(call: Call) -> Value:
    return config_files.interpolated(_as_tree(call, call.get(0, "obj", Dict())))


@knows("omegaconf.OmegaConf.merge omegaconf.OmegaConf.unsafe_merge")
def _merge(call: Call) -> Value:
    """What is merged with overrides is a guess, whether or not they are known."""
    result: Value = Dict()
    for tree in (_as_tree(call, source) for source in call.args):
        result = config_files.merged(result, tree) if isinstance(tree, Dict) else result
    return as_guess(config_files.interpolated(result))


@knows("omegaconf.OmegaConf.from_cli omegaconf.OmegaConf.from_dotlist")
def _overrides(call: Call) -> Value:
    return _dotted(_arguments(call, call.get(0, "args_list", call.get(None, "dotlist"))))


def _arguments(call: Call, given: Value) -> list[str]:
    """Unless some are given, they are the command line's."""
    return [str(known(word, "")) for word in items_of(given) or ()] or call.run.arguments


def _dotted(arguments: list[str]) -> Value:
    """Words such as `a.b=c`, as a tree."""
    result: Value = Dict()
    for argument in arguments:
        key, equals, text = argument.lstrip("+").partition("=")
        tree = config_files.command_line_value(text)
        for name in reversed(key.split(".")):
            tree = Dict({name: tree})
        result = config_files.merged(result, tree) if equals else result
    return as_guess(result)


chained("omegaconf.OmegaConf.to_container omegaconf.OmegaConf.to_object")


harmless("resolve to_yaml set_struct set_readonly register_new_resolver", prefix="omegaconf.OmegaConf.")
harmless("omegaconf.open_dict")


@knows("omegaconf.OmegaConf.update")
def _update(call: Call) -> Value | None:
    holder = call.get(0)
    *parents, last = str(known(call.get(1, "key"), "")).split(".")
    for name in parents:
        holder = holder.slots.get(name, UNKNOWN) if isinstance(holder, Dict) else UNKNOWN
    if not last or not isinstance(holder, Dict):
        return None
    set_item(call.frame, holder, Const(last), call.get(2, "value"))
    return NONE


@knows("easydict.EasyDict addict.Dict munch.Munch munch.munchify box.Box ml_collections.ConfigDict")
def _with_attributes(call: Call) -> Value:
    return config_files.configured(config_files.merged(Dict(call.kwargs), call.get(0, default=Dict())))


def hydra_config(call: Call, folder: Value, name: Value) -> Value:
    """The command line can override any of it."""
    folder_text, name_text = known(folder, UNKNOWN), known(name)
    if not isinstance(folder_text, str | None) or not isinstance(name_text, str):
        return UNKNOWN
    place = os.path.normpath(os.path.join(os.path.dirname(call.frame.block.path), folder_text or ""))
    arguments = _arguments(call, call.get(1, "overrides") if call.name == "hydra.compose" else UNKNOWN)
    tree, settings = hydra_defaults.compose(call.run.project, place, name_text, arguments)
    return config_files.interpolated(config_files.merged(tree, _dotted(settings)))


@knows("hydra.initialize hydra.initialize_config_dir")
def _initialize(call: Call) -> Value:
    call.run.config_folder = call.get(0, "config_path", call.get(None, "config_dir", NONE))
    return UNKNOWN


@knows("hydra.compose")
def _compose(call: Call) -> Value:
    return hydra_config(call, call.run.config_folder, call.get(0, "config_name"))


@knows("hydra.utils.instantiate hydra.utils.call")
def _instantiate(call: Call) -> Value | None:
    config = call.get(0, "config")
    if not isinstance(config, Dict) or config.open or not call.complete:
        return None
    # Hydra merges a dict that is passed with the one in the config.
    if any(isinstance(value, Dict) and name in config.slots for name, value in call.kwargs.items()):
        return None
    entries = {str(key): as_guess(value, config.guessed) for key, value in config.slots.items()} | call.kwargs
    entries.pop("_convert_", None)
    target, is_partial = known(entries.pop("_target_", None)), known(entries.pop("_partial_", NONE), True)
    if not isinstance(target, str) or is_partial or {"_args_", "_recursive_"} & entries.keys():
        return None
    arguments = {name: _nested(call, value) for name, value in entries.items()}
    made = invoke(by_name(call.frame, target), call.passing(*call.args[1:], **arguments))
    return as_guess(made, config.guessed)


def _nested(call: Call, value: Value) -> Value:
    if isinstance(value, Dict) and "_target_" in value.slots:
        return _instantiate(call.passing(value)) or UNKNOWN
    # A target further down is made too.
    is_plain = not isinstance(value, Dict | List) or "_target_" not in str(known(value, "_target_"))
    return value if is_plain else UNKNOWN


@knows("hydra.main")
def _main(call: Call) -> Value:
    return Supplier([hydra_config(call, call.get(0, "config_path", NONE), call.get(1, "config_name"))], {})
