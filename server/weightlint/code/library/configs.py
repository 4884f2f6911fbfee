"""The calls that read, merge and convert configs."""

from collections.abc import Callable
from functools import partial

from weightlint.code.configs import config_files, trees
from weightlint.code.configs.interpolation import interpolated
from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Dict,
    Instance,
    Value,
)
from weightlint.code.domain.knowledge import as_guess, items_of, known
from weightlint.code.evaluate.assignment import set_item
from weightlint.code.evaluate.calls import instantiate
from weightlint.code.state.call import Call
from weightlint.code.state.disk import path_text
from weightlint.code.state.table import chained, harmless, knows
from weightlint.project.sources import Project

STEPS_PER_CONFIG = 2000

chained("omegaconf.OmegaConf.to_container omegaconf.OmegaConf.to_object")
harmless("resolve to_yaml set_struct set_readonly register_new_resolver", prefix="omegaconf.OmegaConf.")
harmless("omegaconf.open_dict")


def _read(call: Call, parse: Callable[[Project, str], Value]) -> Value:
    disk = call.run.disk
    source = next(iter(call.values), UNKNOWN)
    takes_path = call.name.startswith(("omegaconf.", "toml."))
    if isinstance(source, Instance) and source.kind == "file":
        source = source.slots["name"]
    elif not takes_path:
        return UNKNOWN
    text = path_text(source)
    if not text or disk.has(disk.written, text):
        return UNKNOWN
    file = disk.locate(text)
    if not file:
        return UNKNOWN
    call.run.budget.earn(STEPS_PER_CONFIG)
    return as_guess(parse(call.run.project, file.path), source.guessed or file.ambiguous)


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
    return interpolated(_read(call, partial(config_files.read, dialect="omegaconf")))


def _as_tree(call: Call, source: Value) -> Value:
    """A copy of a dict, or the fields of a dataclass."""
    if isinstance(source, Class):
        source = instantiate(source, call.passing())
    if not isinstance(source, Instance):
        return trees.copied(source)
    tree = Dict(dict(source.slots))
    tree.guessed = source.guessed
    for name, field in source.slots.items():
        if isinstance(field, Instance):
            tree.slots[name] = _as_tree(call, field)
    return tree


@knows("omegaconf.OmegaConf.create omegaconf.OmegaConf.structured omegaconf.DictConfig")
def _create(call: Call) -> Value:
    return interpolated(_as_tree(call, call.get(0, "obj", Dict())))


@knows("omegaconf.OmegaConf.merge omegaconf.OmegaConf.unsafe_merge")
def _merge(call: Call) -> Value:
    """What is merged with overrides is a guess, whether or not they are known."""
    result: Value = Dict()
    for source in call.args:
        tree = _as_tree(call, source)
        if isinstance(tree, Dict):
            result = trees.merged(result, tree)
    return as_guess(interpolated(result))


@knows("omegaconf.OmegaConf.from_cli omegaconf.OmegaConf.from_dotlist")
def _from_dotlist(call: Call) -> Value:
    given = call.get(0, "args_list", call.get(None, "dotlist"))
    return config_files.from_overrides(overrides(call, given))


def overrides(call: Call, given: Value) -> list[str]:
    """Words such as `lr=0.1`. Unless some are given, they are the command line's."""
    words = [str(known(word, "")) for word in items_of(given) or ()]
    return words or call.run.libraries.arguments


@knows("omegaconf.OmegaConf.update")
def _update(call: Call) -> Value | None:
    holder = call.get(0)
    *parents, last = str(known(call.get(1, "key"), "")).split(".")
    for name in parents:
        if not isinstance(holder, Dict):
            return None
        holder = holder.slots.get(name, UNKNOWN)
    if not last or not isinstance(holder, Dict):
        return None
    set_item(call.frame, holder, Const(last), call.get(2, "value"))
    return NONE


@knows("easydict.EasyDict addict.Dict munch.Munch munch.munchify box.Box ml_collections.ConfigDict")
def _with_attributes(call: Call) -> Value:
    tree = trees.merged(Dict(call.kwargs), call.get(0, default=Dict()))
    trees.make_entries_attributes(tree)
    return tree
