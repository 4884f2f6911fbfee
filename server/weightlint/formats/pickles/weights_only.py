"""What `torch.load(weights_only=True)` accepts, as of torch 2.13. It is the default from 2.6."""

import re
from _compat_pickle import REVERSE_NAME_MAPPING

from weightlint.formats.dtypes import ITEM_SIZES
from weightlint.formats.pickles import safety
from weightlint.formats.pickles.objects import Global, Instance
from weightlint.formats.pickles.tensors import CLASS_DTYPES, REBUILDERS
from weightlint.formats.source import Fault
from weightlint.wording import listed, quoted

_OPCODES = frozenset(bytes([code]) for code in b"\x80.c\x81Rb(aesut\x85\x86\x87)]}\x8fN\x88\x89JKM\x8aGXUQhjqr")
#: `add_safe_globals` cannot allow these.
_BLOCKED_MODULES = ("os", "sys", "posix", "nt")
_LONG4 = b"\x8b"
#: torch files an allowed object under its own `__module__`. These are saved under another, or are on some releases.
_MOVED = re.compile(r"numpy\.core\..*|pathlib\.\w+|functools\.reduce|builtins\.(Ellipsis|NotImplemented)")
#: The classes that these functions return, and that the file does not name.
_RESULT_CLASSES = {
    "numpy.random._pickle.__randomstate_ctor": Global("numpy.random.mtrand", "RandomState"),
    "numpy.random._pickle.__generator_ctor": Global("numpy.random._generator", "Generator"),
}
_DTYPE_CLASSES = {"Float96": "LongDouble", "Float128": "LongDouble", "Complex256": "CLongDouble"}

_SCHEMES = "tensor_affine tensor_symmetric channel_affine channel_symmetric channel_affine_float_qparams"
_CLASS_HOMES = ("torch", "torch.cuda", "torch.sparse", "torch.cuda.sparse")
ALLOWED = frozenset(
    [
        *(f"{module}.{name}" for module, name in REBUILDERS if module != "torch.jit._pickle"),
        *(f"torch.{dtype}" for dtype in ITEM_SIZES),
        *(f"torch.per_{scheme}" for scheme in _SCHEMES.split()),
        *(f"{home}.{name}{kind}" for home in _CLASS_HOMES for name in CLASS_DTYPES for kind in ("Storage", "Tensor")),
        "_codecs.encode",
        "builtins.bytearray",
        "builtins.complex",
        "builtins.set",
        "collections.Counter",
        "collections.OrderedDict",
        "torch.Tensor",
        "torch._tensor._rebuild_from_type_v2",
        "torch._utils._rebuild_nested_tensor",
        "torch.device",
        "torch.serialization._get_layout",
        "torch.storage.TypedStorage",
        "torch.storage.UntypedStorage",
    ]
)

_SHOWN = 4
_FAILS = "fails under `weights_only=True`, the default of `torch.load` since torch 2.6"
_TRUST = "pass `weights_only=False` if you trust the file"
SCRIPTED = Fault(
    "weights-only-fails",
    "is a TorchScript archive, which `torch.load` refuses by default. Load it with `torch.jit.load`.",
)


def needs_its_name(name: str) -> bool:
    """Whether `add_safe_globals` must be given the pair `(object, name)`, since the object alone would not match."""
    return _MOVED.fullmatch(name) is not None


def dtype_class(dtype_name: str) -> Global:
    """torch wants a numpy dtype's own class allowed too, though the file never names it."""
    return Global("numpy.dtypes", f"{_DTYPE_CLASSES.get(dtype_name, dtype_name)}DType")


def class_of(instance: Instance) -> Global | None:
    """torch sets the state only of an object whose class is allowed. None where the file does not tell the class."""
    if not safety.is_rebuilder(instance.maker):
        return instance.maker
    named = (argument for argument in instance.arguments if type(argument) is Global)
    return _RESULT_CLASSES.get(str(instance.maker)) or next(named, None)


def obstacle(refused: list[Global], opcodes: set[bytes]) -> str | None:
    """What would stop it even with the refused globals allowed."""
    if opcodes - _OPCODES == {_LONG4}:
        return "it holds an integer of more than 255 bytes"
    if not opcodes <= _OPCODES:
        return "it was saved with a `pickle_protocol` other than 2"
    if any(named.module in _BLOCKED_MODULES for named in refused):
        return "torch never allows names from `os` or `sys`"
    if any(REVERSE_NAME_MAPPING.get(named, named)[0] == "exceptions" for named in refused):
        return "torch does not match Python's exceptions to the names that it saves them under"
    return None


def refusal(refused: list[Global], obstacle: str | None) -> Fault:
    names = listed((quoted(named) for named in refused), limit=_SHOWN)
    if len(refused) > _SHOWN + 1:
        names += " (`weightlint inspect --json` lists them)"
    if obstacle is None:
        them = "them" if len(refused) > 1 else "it"
        remedy = f"Allow {them} with `torch.serialization.add_safe_globals`, or {_TRUST}."
        if moved := [str(named) for named in refused if needs_its_name(str(named))]:
            example = quoted(f'({moved[0]}, "{moved[0]}")')
            remedy += f" Allow each as a pair with its name, as in {example}: some are saved under an older one."
        return Fault("weights-only-fails", f"{_FAILS}: it needs {names}. {remedy}")
    cause = f"it needs {names}, and {obstacle}" if refused else obstacle
    remedy = f"`add_safe_globals` cannot help: {_TRUST}, and save it again as plain tensors."
    return Fault("weights-only-fails", f"{_FAILS}: {cause}. {remedy}")
