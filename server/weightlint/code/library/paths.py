"""`os.path`, `pathlib`, and the calls that look at the disk or change it."""

import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import PurePath

from weightlint.code.domain.abstract import (
    UNKNOWN,
    Class,
    Const,
    Function,
    Instance,
    Pattern,
    Value,
)
from weightlint.code.domain.folding import fold, partly_known
from weightlint.code.domain.knowledge import as_guess, derived, known
from weightlint.code.state.call import Call
from weightlint.code.state.disk import ANY_PATH, path_text
from weightlint.code.state.table import harmless, knows
from weightlint.runtime import files

#: For each call that replaces a file's contents, the position and keyword of that path.
WRITERS = {
    "torch.save": (1, "f"),
    "torch.jit.save": (1, "f"),
    "safetensors.torch.save_file": (1, "filename"),
    "safetensors.torch.save_model": (1, "filename"),
    "safetensors.numpy.save_file": (1, "filename"),
    "omegaconf.OmegaConf.save": (1, "f"),
    "shutil.copy*": (1, "dst"),
    "shutil.move": (1, "dst"),
    "os.rename": (1, "dst"),
    "os.replace": (1, "dst"),
    "os.symlink": (1, "dst"),
    "os.remove": (0, "path"),
    "urllib.request.urlretrieve": (1, "filename"),
    "torch.hub.download_url_to_file": (1, "dst"),
    "pathlib.Path.rename": (1, "target"),
    "pathlib.Path.replace": (1, "target"),
    "pathlib.Path.write_*": (0, ""),
    "pathlib.Path.symlink_to": (0, ""),
    "accelerate.Accelerator.save": (1, "f"),
    "accelerate.Accelerator.save_model": (1, "save_directory"),
    "accelerate.Accelerator.save_state": (0, "output_dir"),
    "unknown.save": (1, "f"),
    "unknown.save_checkpoint": (1, "filepath"),
    "unknown.save_model": (1, "output_dir"),
    "unknown.save_pretrained": (1, "save_directory"),
    "torch.nn.Module.save_pretrained": (1, "save_directory"),
}
#: A longer listing is unknown: a loop over it would take all the steps.
MAX_LISTED = 16
_TESTS: dict[str, Callable[[str], bool]] = {"exists": files.exists, "isfile": files.is_file, "isdir": files.is_dir}


def _register_writer(name: str, position: int, keyword: str) -> None:
    @knows(name)
    def write(call: Call) -> Value:
        disk, path = call.run.disk, call.get(position, keyword)
        if isinstance(path, Const | Pattern):
            _note_written(call, path)
        elif not isinstance(path, Instance):
            disk.note(disk.created, ANY_PATH)
        return UNKNOWN


for _name, _where in WRITERS.items():
    _register_writer(_name, *_where)


@knows("os.system os.popen subprocess.* shutil.unpack_archive gdown.* wget.* unknown.extractall unknown.extract")
@knows("unknown.download unknown.download_file unknown.fit unknown.train_model google.colab.*")
def _may_create_any_file(call: Call) -> None:
    disk = call.run.disk
    disk.note(disk.created, ANY_PATH)


harmless("os.makedirs os.mkdir pathlib.Path.mkdir")


def _path_type(call: Call) -> Callable[[str], object]:
    """pathlib's functions give paths, and the others strings."""
    return PurePath if call.name.startswith("pathlib.") else str


@knows("os.chdir contextlib.chdir")
def _change_folder(call: Call) -> Value:
    disk = call.run.disk
    disk.note(disk.entered, ANY_PATH)
    return UNKNOWN


@knows("os.getcwd pathlib.Path.cwd hydra.utils.get_original_cwd")
def _working_folder(call: Call) -> Value:
    disk = call.run.disk
    if disk.entered:
        return UNKNOWN
    return Const(_path_type(call)(disk.cwd))


@knows("pathlib.Path.home")
def _home(call: Call) -> Value:
    return Const(PurePath(os.path.expanduser("~")))


@knows("pathlib.Path pathlib.PurePath pathlib.PosixPath pathlib.Path.joinpath os.path.join")
def _join(call: Call) -> Value:
    if not call.complete:
        return partly_known("/", *call.args, UNKNOWN) or UNKNOWN
    join = os.path.join if call.name == "os.path.join" else PurePath
    return fold(join, *call.args) or partly_known("/", *call.args) or UNKNOWN


@knows("os.fspath")
def _fspath(call: Call) -> Value:
    path = call.get(0)
    if isinstance(path, Pattern):
        return path
    return fold(os.fspath, path) or UNKNOWN


@knows("dirname basename split splitext normpath isabs expanduser", prefix="os.path.")
def _text_function(call: Call) -> Value:
    return fold(getattr(os.path, call.last_name), *call.args) or UNKNOWN


@knows("with_name with_suffix with_stem as_posix is_absolute relative_to", prefix="pathlib.Path.")
def _path_method(call: Call) -> Value:
    return fold(getattr(PurePath, call.last_name), *call.args) or UNKNOWN


@knows("pathlib.Path.expanduser")
def _expand(call: Call) -> Value:
    return fold(lambda path: PurePath(os.path.expanduser(path)), *call.args) or UNKNOWN


@knows("os.path.abspath os.path.realpath pathlib.Path.resolve pathlib.Path.absolute hydra.utils.to_absolute_path")
def _absolute(call: Call) -> Value:
    disk, path_type = call.run.disk, _path_type(call)

    def absolute(path: str | PurePath) -> object:
        text = os.fspath(path)
        if not os.path.isabs(text) and (existing := disk.locate(text)):
            return path_type(existing.path)
        return path_type(disk.candidates(text)[0])

    return fold(absolute, call.get(0)) or UNKNOWN


@knows("os.path.exists os.path.isfile os.path.isdir pathlib.Path.exists pathlib.Path.is_file pathlib.Path.is_dir")
def _exists(call: Call) -> Value:
    disk, path = call.run.disk, call.get(0, "path")
    disk.note(disk.examined, path)
    text = path_text(path)
    if not text or disk.has(disk.written, text) or not disk.candidates(text):
        return UNKNOWN
    existing = disk.locate(text)
    if not existing:  # What is absent today may be there when the code runs.
        return Const(False, guessed=True)
    test = _TESTS[call.last_name.replace("_", "")]
    return Const(test(existing.path), guessed=path.guessed)


@knows("glob.glob os.listdir pathlib.Path.glob pathlib.Path.iterdir")
def _list_folder(call: Call) -> Value:
    """Such a list changes from day to day, so it is a guess."""
    disk, given = call.run.disk, call.get(0)
    disk.note(disk.examined, given)
    folder = path_text(given)
    if not folder:
        return UNKNOWN
    if call.name == "glob.glob":
        folder, glob = os.path.split(folder)
    else:
        glob = known(call.get(1, default=Const("*")))
    existing = disk.locate(folder or ".")
    if not existing or not isinstance(glob, str):
        return UNKNOWN
    names = [name for name in files.entries(existing.path) if fnmatchcase(name, glob)]
    if not 0 < len(names) <= MAX_LISTED:
        return UNKNOWN
    if call.name == "os.listdir":
        return as_guess(derived(names))
    path_type = _path_type(call)
    return as_guess(derived([path_type(os.path.join(folder, name)) for name in names]))


@knows("open io.open pathlib.Path.open")
def _open(call: Call) -> Value:
    path = call.get(0, "file")
    mode = known(call.get(1, "mode", Const("r")), "w")
    if not set("wax+").isdisjoint(str(mode)):
        _note_written(call, path)
    return Instance("file", {"name": path})


def _note_written(call: Call, path: Value) -> None:
    """Code that fetches a file only if it is absent leaves one that is there alone."""
    disk, text = call.run.disk, path_text(path)
    is_skipped = any(guard.is_ruled_out for guard in call.run.flow.guards)
    if not (is_skipped and text and disk.has(disk.examined, text) and disk.locate(text)):
        disk.note(disk.written, path)


@knows("file.read pathlib.Path.read_text pathlib.Path.read_bytes")
def _read(call: Call) -> Value:
    """A file's contents stand for the file."""
    source = call.get(0)
    if isinstance(source, Instance):
        return source
    return Instance("file", {"name": source})


@knows("io.BytesIO")
def _buffer(call: Call) -> Value:
    source = call.get(0)
    if isinstance(source, Instance) and source.kind == "file":
        return source
    return Instance("buffer")


@knows("inspect.getfile inspect.getsourcefile")
def _source_file(call: Call) -> Value:
    definition = call.get(0)
    if not isinstance(definition, Function | Class):
        return UNKNOWN
    return Const(definition.block.path, anchored=True)


@knows("importlib.resources.files importlib_resources.files pkg_resources.resource_filename")
def _resource(call: Call) -> Value:
    """The folder of one of the project's own packages, or a file in it."""
    package = known(call.get(0))
    if not isinstance(package, str):
        return UNKNOWN
    join = PurePath if call.last_name == "files" else os.path.join
    for base in call.run.imports.folders:
        folder = os.path.join(base, *package.split("."))
        if files.is_dir(folder):
            return fold(join, Const(folder, anchored=True), *call.args[1:]) or UNKNOWN
    return UNKNOWN
