"""Which of a pickle's globals do more than rebuild data.

The standard library is known, so whatever is called from it is unsafe unless it is listed as harmless. Other
packages are not known. There a class is taken for data, as a config or a model is, and a function for code,
unless it is named as the functions that `__reduce__` returns are.
"""

import re
import sys

from weightlint.formats.pickles.objects import Global

#: A pattern for each module's names that only hold data.
_HARMLESS = {
    "builtins": "bool|int|float|complex|str|bytes|bytearray|tuple|list|dict|set|frozenset|range|slice|object|getattr"
    "|Ellipsis|NotImplemented|[A-Z][A-Za-z]*(Error|Warning|Exception)|Exception|StopIteration",
    "_codecs": "encode",
    "argparse": "Namespace",
    "array": "array|_array_reconstructor",
    "configparser": r"[A-Z]\w*",
    "copyreg": "_reconstructor|__newobj__|__newobj_ex__",
    "dataclasses": r"Field|_[A-Z]\w*",
    "enum": r"[A-Z]\w*",
    "functools": "partial",
    "inspect": "Signature|Parameter|_ParameterKind|_empty",
    "io": "BytesIO|StringIO",
    "itertools": "count|cycle|repeat|chain",
    "logging": "getLogger|Logger|RootLogger|Formatter",
    "operator": "getitem|itemgetter",
    "os": "terminal_size|stat_result|PathLike",
    "pathlib": r"(Pure)?(Posix|Windows)?Path",
    "random": "Random",
    "re": "_compile",
    "time": "struct_time",
    "types": "SimpleNamespace|GenericAlias",
    "typing": r"[A-Z]\w*",
    "urllib": "ParseResult|SplitResult",
    "uuid": "UUID|SafeUUID",
    **dict.fromkeys(("collections", "datetime", "decimal", "fractions", "ipaddress", "zoneinfo"), r"\w+"),
}
#: Merely naming one of these is enough, since any object that the pickle builds might be made to call it.
_DANGEROUS_MODULES = frozenset(
    ["os", "posix", "nt", "sys", "subprocess", "posixsubprocess", "winapi", "commands", "popen2", "pty", "shutil", "socket", "socketserver", "ssl", "http", "urllib", "ftplib", "smtplib", "telnetlib", "xmlrpc", "webbrowser", "asyncio", "multiprocessing", "ctypes", "runpy", "importlib", "imp", "pkgutil", "zipimport", "code", "codeop", "marshal", "pickle", "shelve", "pdb", "bdb", "profile", "cProfile", "trace", "timeit", "doctest", "pydoc", "site", "venv", "ensurepip", "pip", "setuptools", "distutils", "requests", "httpx", "aiohttp", "urllib3", "paramiko", "pexpect", "psutil", "IPython"]
)
#: Standard modules without submodules, so that `code.model` is a project's own.
_ALSO_PROJECT_NAMES = ("code", "profile", "trace", "site", "commands", "types", "parser", "statistics", "token")
_DANGEROUS_NAMES = re.compile(
    r"builtins\.(eval|exec|execfile|compile|open|apply|__import__|breakpoint|globals|vars|setattr|delattr)"
    r"|_?operator\.(attrgetter|methodcaller|call)|types\.(Code|Function|Lambda)Type|_?io\.(open|FileIO)"
    r"|torch\.(hub\..*|load|serialization\.load|jit\.load|PyTorchFileWriter|package\..*|utils\.(collect_env|cpp_extension|bottleneck)\..*)"
    r"|numpy\.(load|memmap|(testing|f2py|distutils)\..*)|yaml\.(.*\.)?(unsafe_)?load|(dill|cloudpickle|joblib)\.(.*\.)?loads?"
    r"|.*\.(Popen|FileIO|CDLL|CodeType|FunctionType|Unpickler|runstring|read_pickle)"
)
_RECONSTRUCTOR = re.compile(
    r"(?i).*(rebuild|reconstruct|unpickle|restore|_ctor$|^_*new_?(obj|index|datetimeindex|intervalindex|periodindex|block)"
    r"|^_*make_?array).*"
)
#: Functions, and classes in lower case, that ordinary checkpoints call.
_ORDINARY = re.compile(
    r"numpy\.(.*\.)?(dtype|ndarray|scalar|_frombuffer|matrix|recarray|record|poly1d|_convert_to_stringdtype_kwargs)"
    r"|torch\.(device|serialization\._get_layout|jit\._pickle\.\w+|storage\._load_from_bytes|_tensor\._wrap\w*)"
    r"|scipy\.sparse\..*_(matrix|array)|pytz\._(p|UTC)|dateutil\..*|dill\._dill\._(load_type|create_(array|namedtuple|dtypemeta))"
    r"|__torch__\..*"
)


def _package(named: Global) -> str:
    return named.module.partition(".")[0].strip("_")


def _is_harmless(named: Global) -> bool:
    pattern = _HARMLESS.get(named.module) or _HARMLESS.get(_package(named))
    return bool(pattern and re.fullmatch(pattern, named.name))


def _reaches_through(named: Global) -> bool:
    """`os.system` looked up in a module that imports os, or a function's `__globals__`; not `Outer.Inner`."""
    *owners, last = named.name.split(".")
    return bool(owners) and (
        last.startswith("__") or any(o.startswith("__") or o in _DANGEROUS_MODULES for o in owners)
    )


def is_standard(named: Global) -> bool:
    top, _, rest = named.module.partition(".")
    return top in sys.stdlib_module_names and not (rest and top in _ALSO_PROJECT_NAMES)


def is_unsafe_to_name(named: Global) -> bool:
    if named.module.startswith("__torch__") or _is_harmless(named):
        return False
    own = _package(named) in _ALSO_PROJECT_NAMES and not is_standard(named)
    dangerous = _package(named) in _DANGEROUS_MODULES and not own
    return dangerous or _reaches_through(named) or _DANGEROUS_NAMES.fullmatch(str(named)) is not None


def is_unsafe_to_call(named: Global) -> bool:
    if is_standard(named):
        return not _is_harmless(named)
    last = named.name.rpartition(".")[2]
    is_class = last.lstrip("_")[:1].isupper()
    return not (is_class or _RECONSTRUCTOR.fullmatch(last) or _ORDINARY.fullmatch(str(named)))
