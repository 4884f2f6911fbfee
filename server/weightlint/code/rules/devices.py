"""`hard-coded-device`: a load that fails wherever there is no GPU."""

from weightlint.code.domain.abstract import NONE, Load, Pattern
from weightlint.code.domain.knowledge import known
from weightlint.code.editing import fixes
from weightlint.code.results import Edit, Fix
from weightlint.code.state.call import Call
from weightlint.code.state.report import Violation, report
from weightlint.formats.checkpoint import Checkpoint
from weightlint.wording import quoted

#: The kinds of device that torch restores a storage to, other than `cpu` and `meta`.
ACCELERATORS = ("cuda", "mps", "xpu", "hpu", "mtia")


def _is_accelerator(device: str) -> bool:
    return device.partition(":")[0] in ACCELERATORS


def check(call: Call, position: int | None, keyword: str, checkpoint: Checkpoint | None, load: Load) -> None:
    run, device = call.run, call.get(position, keyword, NONE)
    if (
        not keyword
        or device.guessed
        or any(run.libraries.gpu_queries or guard.is_about_gpu for guard in run.flow.guards)
    ):
        return
    name, node = device.glob if isinstance(device, Pattern) else known(device), call.node_of(position, keyword)
    if isinstance(name, str) and _is_accelerator(name):
        span = call.frame.span(node or call.node)
        message = (
            f"`{keyword}` is always {quoted(name.replace('*', '…'))}, so this load fails without that GPU. "
            'Load to `"cpu"`, and move the model afterwards.'
        )
        fix = _to_cpu(call, Edit(span, '"cpu"')) if node else None
        report(
            call.frame, Violation("hard-coded-device", message, span, "warning", "RuntimeError", [fix], site=load.site)
        )
    elif device is NONE and checkpoint and (saved := sorted(filter(_is_accelerator, checkpoint.devices))):
        message = (
            f"{quoted(load.name)} was saved from {quoted(saved[0])}, so this load fails on a machine without that GPU. "
            'Pass `map_location="cpu"`.'
        )
        fix = _to_cpu(call, fixes.with_keyword(call, position, keyword, '"cpu"'))
        report(call.frame, Violation("hard-coded-device", message, call.span, "info", fixes=[fix], site=load.site))


def _to_cpu(call: Call, edit: Edit) -> Fix:
    """`load_state_dict` copies tensors to the model's device. Other code may need them on the GPU."""
    if call.name.endswith("load_model") or fixes.goes_into_model(call):
        return Fix('Load to "cpu"', (edit,))
    return Fix('Load to "cpu"', (edit,), "later code may expect the tensors on the GPU")
