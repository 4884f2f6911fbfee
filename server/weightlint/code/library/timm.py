"""The helpers that vision models borrow from timm, and that add no tensor."""

from weightlint.code.domain.abstract import UNKNOWN, Const, List, Value
from weightlint.code.models.networks import Network
from weightlint.code.state.call import Call
from weightlint.code.state.table import harmless, knows

for _package in ("timm.layers.", "timm.models.layers."):
    harmless("trunc_normal_ trunc_normal_tf_ lecun_normal_ variance_scaling_", prefix=_package)


@knows("timm.layers.DropPath timm.models.layers.DropPath")
def _drop_path(call: Call) -> Value:
    return Network("torch.nn.Identity")


@knows("timm.layers.to_2tuple timm.models.layers.to_2tuple")
def _pair(call: Call) -> Value:
    given = call.get(0)
    if isinstance(given, Const):
        return List([given, given], tuple)
    return given if isinstance(given, List) else UNKNOWN
