"""An adapter at a call that finds its base by itself: `AutoPeftModel…`, and a pipeline's `load_lora_weights`."""

from weightlint import formats
from weightlint.code.domain.abstract import Load
from weightlint.code.state.call import Call
from weightlint.code.state.report import Violation, report
from weightlint.formats.checkpoint import Checkpoint
from weightlint.matching.peft.fitting import fit_adapter
from weightlint.matching.report import Fit
from weightlint.matching.target import Target
from weightlint.matching.targets.models import NotBuilt
from weightlint.soundness import adapter_base, pipeline_lora
from weightlint.wording import quoted


def check_on_named_base(call: Call, load: Load, adapter: Checkpoint) -> None:
    """`AutoPeftModelForCausalLM` loads the base that the adapter's config names, with `AutoModelForCausalLM`."""
    base = adapter_base.find_base(adapter)
    if base is None or call.run.flow.muted:
        return
    auto_class = call.name.split(".")[1]
    class_name = adapter_base.stated_class(adapter)
    if auto_class.startswith("AutoPeftModelFor") and "FeatureExtraction" not in auto_class:
        class_name = auto_class.replace("Peft", "")
    answer = adapter_base.fit_on(adapter, base, class_name, build=True)
    if not isinstance(answer, NotBuilt):
        _report_misfit(call, load, answer[1])


def check_on_pipeline(call: Call, load: Load, lora: Checkpoint, pipeline_class: str, folder: str | None) -> None:
    """`folder` is where the pipeline came from, if that is known and none of its components was replaced."""
    if call.run.flow.muted:
        return
    if reason := pipeline_lora.why_nothing_loads(lora, pipeline_class):
        message = f"None of the keys in {quoted(load.name)} will load. {reason}"
        report(call.frame, Violation("key-mismatch", message, call.span), load)
        return
    pipeline = formats.read(folder) if folder else None
    if pipeline is None or not pipeline.parts.keys() & {"unet", "transformer"}:
        return
    if any(tensor.layout != "dense" or tensor.quantization for tensor in pipeline.tensors.values()):
        return
    fit = fit_adapter(lora, Target({name: tensor.shape for name, tensor in pipeline.tensors.items()}))
    # FLUX.1's loader widens a layer for a control LoRA, so a few other sizes prove nothing.
    if len(fit.shape_mismatches) > 2:
        _report_misfit(call, load, fit)


def _report_misfit(call: Call, load: Load, fit: Fit) -> None:
    finding = next((finding for finding in fit.findings if finding.severity == "error"), None)
    if finding is None:
        return
    violation = Violation(finding.code, finding.message, call.span)
    if finding.code == "shape-mismatch":
        violation = violation._replace(raises="RuntimeError")
    elif fit.matched:
        violation = violation._replace(severity="warning")
    report(call.frame, violation, load)
