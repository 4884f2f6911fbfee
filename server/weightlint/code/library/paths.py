"""`os.path`, `pathlib`, and the calls that look at the disk or change it."""

import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Any

from weightlint.code.domain.abstract import UNKNOWN, Class, Const, Function, Instance, Pattern, Value
from weightlint.code.domain.folding import fold, partly_known
from weightlint.code.domain.knowledge import as_guess, derived, known
from weightlint.code.state.disk import path_text
from weightlint.code.state.table import Call, harmless, knows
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
_TESTS: dict[str, Callable[[str], bool]] = {"exists": files.exists, "isfile": files.is_file, "isdir": files.is_dir}


def _register_writer(name: str, position: int, keyword: str) -> None:
    @knows(name)
    def write(call: Call) -> Value:
        disk, path = call.run.disk, call.get(position, keyword)
        if isinstance(path, Const | Pattern):
            disk.note(disk.written, path)
        elif not isinstance(path, Instance):
            disk.created.add("*")
        return UNKNOWN


for _name, _where in WRITERS.items():
    _register_writer(_name, *_where)


@knows("os.system os.popen subprocess.* shutil.unpack_archive gdown.* wget.* unknown.extractall unknown.extract")
@knows("unknown.download unknown.download_file unknown.fit unknown.train_model google.colab.*")
def _may_create_any_file(call: Call) -> None:
    call.run.disk.created.add("*")


harmless("os.makedirs os.mkdir pathlib.Path.mkdir")


@knows("os.chdir contextlib.chdir")
def _change_folder(call: Call) -> Value:
    call.run.disk.moved = True
    return UNKNOWN


@knows("os.getcwd pathlib.Path.cwd hydra.utils.get_original_cwd")
def _working_folder(call: Call) -> Value:
    disk = call.run.disk
    return UNKNOWN if disk.moved else Const(PurePath(disk.cwd) if "Path" in call.name else disk.cwd)


@knows("pathlib.Path.home")
def _home(call: Call) -> Value:
    return Const(PurePath(os.path.expanduser("~")))


@knows("pathlib.Path pathlib.PurePath pathlib.PosixPath pathlib.Path.joinpath os.path.join")
def _join(call: Call) -> Value:
    function = os.path.join if call.name == "os.path.join" else PurePath
    joined = fold(function, *call.args) if call.complete else None
    return joined or partly_known("/", *call.args, *([] if call.complete else [UNKNOWN])) or UNKNOWN


@knows("dirname basename split splitext normpath isabs expanduser", prefix="os.path.")
@knows("os.fspath")
def _text_function(call: Call) -> Value:
    if call.name == "os.fspath" and isinstance(call.get(0), Pattern):
        return call.args[0]
    name = call.name.rpartition(".")[2]
    return fold(getattr(os.path, name, os.fspath), *call.args) or UNKNOWN


@knows("with_name with_suffix with_stem as_posix is_absolute relative_to", prefix="pathlib.Path.")
def _path_method(call: Call) -> Value:
    return fold(getattr(PurePath, call.name.rpartition(".")[2]), *call.args) or UNKNOWN


@knows("pathlib.Path.expanduser")
def _expand(call: Call) -> Value:
    return fold(lambda path: PurePath(os.path.expanduser(path)), *call.args) or UNKNOWN


@knows("os.path.abspath os.path.realpath pathlib.Path.resolve pathlib.Path.absolute hydra.utils.to_absolute_path")
def _absolute(call: Call) -> Value:
    disk, kind = call.run.disk, PurePath if "Path" in call.name else str

    def absolute(path: Any) -> Any:
        found = None if os.path.isabs(path) else disk.locate(os.fspath(path))
        return kind(found.path if found else disk.candidates(os.fspath(path))[0])

    return fold(absolute, call.get(0)) or UNKNOWN


@knows("os.path.exists os.path.isfile os.path.isdir pathlib.Path.exists pathlib.Path.is_file pathlib.Path.is_dir")
def _exists(call: Call) -> Value:
    disk, path = call.run.disk, call.get(0, "path")
    disk.note(disk.examined, path)
    if not (text := path_text(path)) or disk.has(disk.written, text) or not disk.candidates(text):
        return UNKNOWN
    found = disk.locate(text)
    verdict = bool(found and _TESTS[call.name.rpartition(".")[2].replace("_", "")](found.path))
    # What is absent today may be there when the code runs.
    return Const(verdict, guessed=path.guessed or not found)


@knows("glob.glob os.listdir pathlib.Path.glob pathlib.Path.iterdir")
def _list_folder(call: Call) -> Value:
    """Such a list changes from day to day, so it is a guess."""
    disk, text = call.run.disk, path_text(call.get(0))
    disk.note(disk.examined, call.get(0))
    folder, glob = os.path.split(text or "") if call.name == "glob.glob" else (text, known(call.get(1, "", Const("*"))))
    if not (text and isinstance(glob, str) and (found := disk.locate(folder or "."))):
        return UNKNOWN
    names = [name for name in files.entries(found.path) if fnmatchcase(name, glob)]
    kind = PurePath if "Path" in call.name else str
    paths = names if call.name == "os.listdir" else [kind(os.path.join(folder or "", name)) for name in names]
    return as_guess(derived(paths)) if 0 < len(paths) <= 16 else UNKNOWN


@knows("open io.open pathlib.Path.open")
def _open(call: Call) -> Value:
    disk, path, mode = call.run.disk, call.get(0, "file"), known(call.get(1, "mode", Const("r")), "w")
    if set("wax+") & set(str(mode)):
        disk.note(disk.written, path)
    return Instance("file", {"name": path})


@knows("file.read pathlib.Path.read_text pathlib.Path.read_bytes")
def _read(call: Call) -> Value:
    """A file's contents stand for the file."""
    source = call.get(0)
    return source if isinstance(source, Instance) else Instance("file", {"name": source})


@knows("io.BytesIO")
def _buffer(call: Call) -> Value:
    source = call.get(0)
    return source if isinstance(source, Instance) and source.kind == "file" else Instance("buffer")


@knows("inspect.getfile inspect.getsourcefile")
def _source_file(call: Call) -> Value:
    defined = call.get(0)
    return Const(defined.block.path, anchored=True) if isinstance(defined, Function | Class) else UNKNOWN


@knows("importlib.resources.files importlib_resources.files pkg_resources.resource_filename")
def _resource(call: Call) -> Value:
    """The folder of one of the project's own packages."""
    package = known(call.get(0))
    folders = (os.path.join(base, *str(package).split(".")) for base in call.run.import_folders)
    if not isinstance(package, str) or not (folder := next(filter(files.is_dir, folders), None)):
        return UNKNOWN
    kind = PurePath if call.name.endswith("files") else os.path.join
    return fold(kind, Const(folder, anchored=True), *call.args[1:]) or UNKNOWN
