"""Which of a pickle's globals do more than rebuild data.

The standard library is known, so whatever is called from it is unsafe unless it is listed as harmless. Other
packages are not known. There a class is taken for data, as a config or a model is, and a function for code,
unless it is named as the functions that `__reduce__` returns are, or is called as an enum is.
"""

import re
import sys
from collections.abc import Callable
from typing import Any

from weightlint.formats.pickles.objects import Global

_CLASSES = r"_?[A-Z]\w*"
#: For each standard package, its names that only hold data.
_HARMLESS = {
    **dict.fromkeys(("argparse", "configparser", "dataclasses", "decimal", "enum", "fractions"), _CLASSES),
    **dict.fromkeys(("ipaddress", "json", "numbers", "optparse", "string", "textwrap", "typing", "uuid"), _CLASSES),
    "array": "array|_array_reconstructor",
    "builtins": "bool|int|float|complex|str|bytes|bytearray|tuple|list|dict|set|frozenset|range|slice|object|getattr"
    r"|\w*(Error|Warning|Exception)",
    "codecs": "encode",
    "collections": f"{_CLASSES}|defaultdict|deque",
    "copyreg": "_reconstructor|__newobj__|__newobj_ex__",
    "datetime": "date|time|datetime|timedelta|timezone",
    "distutils": "LooseVersion|StrictVersion",
    "functools": "partial",
    "http": "HTTPStatus|HTTPMethod",
    "inspect": "Signature|Parameter|_ParameterKind",
    "io": "BytesIO|StringIO",
    "itertools": "count|cycle|repeat|chain",
    "logging": "getLogger|Logger|RootLogger|Formatter",
    "operator": "itemgetter",
    "os": "terminal_size|stat_result|PathLike",
    "pathlib": "(Pure)?(Posix|Windows)?Path",
    "platform": "uname_result",
    "random": "Random",
    "re": "_compile|RegexFlag",
    "signal": "Signals",
    "time": "struct_time",
    "types": "SimpleNamespace|GenericAlias",
    "urllib": "ParseResult|SplitResult",
    "zoneinfo": r"ZoneInfo(\._unpickle)?",
}
#: These could do anything, but with such arguments they are how Python saves a type, an annotation or an iterator.
_HARMLESS_WITH: dict[tuple[str, str], Callable[[tuple[Any, ...]], bool]] = {
    ("builtins", "type"): lambda arguments: len(arguments) == 1,
    ("builtins", "iter"): lambda arguments: len(arguments) == 1,
    ("operator", "getitem"): lambda arguments: _is_global(arguments[0], "typing"),
    ("functools", "reduce"): lambda arguments: _is_global(arguments[0], "_operator", "or_"),
}
#: Merely naming one of these is enough, since any object that the pickle builds might be made to call it.
_DANGEROUS_PACKAGES = (
    "os|posix|nt|sys|subprocess|posixsubprocess|winapi|commands|popen2|pty|shutil|ctypes|asyncio|multiprocessing"
    "|socket|socketserver|ssl|http|urllib|ftplib|smtplib|telnetlib|xmlrpc|webbrowser"
    "|runpy|importlib|imp|pkgutil|zipimport|code|codeop|marshal|pickle|shelve|site|venv|ensurepip|distutils"
    "|pdb|bdb|profile|cProfile|trace|timeit|doctest|pydoc"
    "|pip|requests|httpx|aiohttp|urllib3|paramiko|pexpect|IPython"
)
_DANGEROUS_NAMES = (
    r"builtins\.(eval|exec|execfile|compile|open|apply|breakpoint|globals|vars|setattr|delattr)"
    r"|.*\.__(import|builtins)__|_?operator\.(attrgetter|methodcaller|call)|_?io\.open"
    r"|torch\.((serialization\.|jit\.)?load|(hub|package|utils\.(collect_env|cpp_extension|bottleneck))\..*)"
    r"|numpy\.(load|(testing|f2py|distutils)\..*)|(yaml|dill|cloudpickle|joblib)\.(.*\.)?(unsafe_)?(loads?|_unpickle)"
    r"|.*\.(Popen|FileIO|PyTorchFileWriter|CDLL|(Code|Function|Lambda)Type|\w*[Uu]npickler|read_pickle)"
    r"|.*\._reconstruct_persistent_obj"  # StyleGAN's: it runs source that the file holds.
)
#: Standard modules without submodules, so that `code.model` is a project's own.
_ALSO_PROJECT_NAMES = ("code", "commands", "profile", "site", "statistics", "token", "trace", "types")

_RECONSTRUCTORS = r"(?i).*(rebuild|reconstruct|unpickle).*|_*\w+_ctor|_*new_?(obj|\w*index|block)"
#: Other functions, and classes in lower case, that ordinary checkpoints call.
_ORDINARY = (
    r"numpy\.(.*\.)?(dtype|ndarray|scalar|_frombuffer|matrix|recarray|record|_convert_to_stringdtype_kwargs)"
    r"|torch\.(device|return_types\.\w+|serialization\._get_layout|jit\._pickle\.\w+|storage\._load_from_bytes)"
    r"|torch\.nn\.backends\.thnn\._get_thnn_function_backend|__torch__\..*"
    r"|dill\._dill\._(load_type|create_(array|namedtuple|dtypemeta))"
    r"|scipy\.sparse\..*_(matrix|array)|pytz\._(p|UTC)|dateutil\.tz\.tz\.tz\w+|regex\._regex\.compile"
)

#: A value that can hold no code, command line, address or file name with a suffix.
_PLAIN_WORD = r"[\w-]{0,64}"
_MOST_ENUM_VALUES = 8
#: An enum is named by a noun. These would act even on a plain word.
_ACTIONS = (
    r"(?i)(.*[._])?(run|exec\w*|eval|evaluate|call|system|shell|sh|cmd|command|popen|spawn|start|launch|main|install"
    r"|import|get|load|loads|read|open|fetch|download|save|write|set|remove|delete|rm\w*|unlink|kill|exit)(_.*)?"
)
#: These name their enums with capitals, and are on nearly every machine that an attack would aim at.
_LARGE_LIBRARIES = "torch|numpy|scipy|sympy|pandas|sklearn|transformers|jinja2|setuptools|dill|cloudpickle|joblib|yaml"


def _is_global(value: object, *words: str) -> bool:
    return isinstance(value, Global) and value[: len(words)] == words


def _package(named: Global) -> str:
    return named.module.partition(".")[0].strip("_")


def _is_a_projects_own(named: Global) -> bool:
    return named.module.startswith("__torch__") or ("." in named.module and _package(named) in _ALSO_PROJECT_NAMES)


def _is_standard(named: Global) -> bool:
    return named.module.partition(".")[0] in sys.stdlib_module_names and not _is_a_projects_own(named)


def _is_harmless(named: Global) -> bool:
    pattern = _HARMLESS.get(_package(named))
    return pattern is not None and re.fullmatch(pattern, named.name) is not None


def _reaches_through(named: Global) -> bool:
    """`os.system` looked up in a module that imports os, or a function's `__globals__`; not `Outer.Inner`."""
    *owners, last = named.name.split(".")
    hidden = (word.startswith("__") or re.fullmatch(_DANGEROUS_PACKAGES, word.strip("_")) for word in owners)
    return bool(owners) and (last.startswith("__") or any(hidden))


def is_unsafe_to_name(named: Global) -> bool:
    if _is_harmless(named):
        return False
    dangerous = re.fullmatch(_DANGEROUS_PACKAGES, _package(named)) and not _is_a_projects_own(named)
    return bool(dangerous or _reaches_through(named) or re.fullmatch(_DANGEROUS_NAMES, str(named)))


def is_unsafe_to_create(named: Global) -> bool:
    """Only a class has `__new__`, so a name in lower case is no function here. A memmap's opens a file."""
    return not _is_harmless(named) if _is_standard(named) else named.name == "memmap"


def is_harmless_with(named: Global, arguments: tuple[Any, ...]) -> bool:
    fits = _HARMLESS_WITH.get((_package(named), named.name))
    if fits is None:
        return _is_enum_lookup(named, arguments)
    return bool(arguments) and fits(arguments)


def _is_enum_lookup(named: Global, arguments: tuple[Any, ...]) -> bool:
    """An enum's member is saved as a call with its value, so under a name in lower case it looks like a function's."""
    if _is_standard(named) or is_unsafe_to_name(named) or len(arguments) != 1:
        return False
    if re.fullmatch(_LARGE_LIBRARIES, _package(named)) or re.fullmatch(_ACTIONS, named.name):
        return False
    values = arguments[0] if type(arguments[0]) is tuple else arguments
    return 0 < len(values) <= _MOST_ENUM_VALUES and all(map(_is_plain, values))


def _is_plain(value: object) -> bool:
    if type(value) is str:
        return re.fullmatch(_PLAIN_WORD, value) is not None
    return value is None or type(value) in (bool, int, float)


def is_rebuilder(named: Global) -> bool:
    """Whether it is a function that `__reduce__` returns, so that its result is of some other class."""
    last = named.name.rpartition(".")[2]
    if re.fullmatch(_CLASSES, last):
        return False
    return named == ("builtins", "iter") or re.fullmatch(_RECONSTRUCTORS, last) is not None


def is_unsafe_to_call(named: Global) -> bool:
    if _is_standard(named):
        return not _is_harmless(named)
    last = named.name.rpartition(".")[2]
    return not any(map(re.fullmatch, (_CLASSES, _RECONSTRUCTORS, _ORDINARY), (last, last, str(named))))
