"""What `torch.load(weights_only=True)` accepts, as of torch 2.13. It is the default from 2.6."""

from weightlint.formats.dtypes import ITEM_SIZES
from weightlint.formats.pickles.objects import Global
from weightlint.formats.pickles.tensors import CLASS_DTYPES, REBUILDERS
from weightlint.formats.source import Fault
from weightlint.wording import listed, quoted

_OPCODES = frozenset(bytes([code]) for code in b"\x80.c\x81Rb(aesut\x85\x86\x87)]}\x8fN\x88\x89JKM\x8aGXUQhjqr")
#: `add_safe_globals` cannot allow these.
_BLOCKED_MODULES = ("os", "sys", "posix", "nt")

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


def obstacle(refused: list[Global], opcodes: set[bytes]) -> str | None:
    """What would stop it even with the refused globals allowed."""
    if not opcodes <= _OPCODES:
        return "it was saved with a `pickle_protocol` other than 2"
    if any(named.module in _BLOCKED_MODULES for named in refused):
        return "torch never allows names from `os` or `sys`"
    return None


def refusal(refused: list[Global], obstacle: str | None) -> Fault:
    names = listed((quoted(named) for named in refused), limit=_SHOWN)
    if len(refused) > _SHOWN + 1:
        names += " (`weightlint inspect --json` lists them)"
    if obstacle is None:
        them = "them" if len(refused) > 1 else "it"
        remedy = f"Allow {them} with `torch.serialization.add_safe_globals`, or {_TRUST}."
        return Fault("weights-only-fails", f"{_FAILS}: it needs {names}. {remedy}")
    cause = f"it needs {names}, and {obstacle}" if refused else obstacle
    remedy = f"`add_safe_globals` cannot help: {_TRUST}, and save it again as plain tensors."
    return Fault("weights-only-fails", f"{_FAILS}: {cause}. {remedy}")
