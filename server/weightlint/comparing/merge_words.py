"""A merge's verdict in a sentence or two, with the remedy."""

import math

from weightlint.comparing.merges import Merge, MergedTensor, MergeVerdict
from weightlint.matching.key_templates import summary
from weightlint.values.text import percent
from weightlint.wording import counted

_NOTICEABLE_LOSS = 0.01


def merge_sentences(merge: Merge) -> list[str]:
    unexamined = _with(merge, "unexamined")
    sentences = [_verdict_sentence(merge)]
    if unexamined:
        sentences.append(f"Not examined: {_names(unexamined)} ({unexamined[0].reason}).")
    return sentences


def tensor_state(tensor: MergedTensor) -> str:
    """For a row or a cell."""
    if tensor.verdict == "wrong-scale":
        return f"merged {tensor.scale or 0:.3g} times"
    if tensor.verdict == "lossy":
        return f"{percent(tensor.lost)} lost"
    state = {"not-merged": "not merged", "unexamined": "not examined"}.get(tensor.verdict, tensor.verdict)
    return f"{state}: {tensor.reason}" if tensor.reason else state


def _verdict_sentence(merge: Merge) -> str:
    if merge.verdict == "merged":
        loss = f" Rounding lost {percent(merge.lost)} of it." if (merge.lost or 0) > _NOTICEABLE_LOSS else ""
        count = counted(len(merge.tensors), "tensor")
        return f"The merge is right: the adapter's update is in {count}, and no other has changed.{loss}"
    if merge.verdict == "not-merged":
        return "The adapter was not merged: none of its update is there. Save what `merge_and_unload()` returns."
    if merge.verdict == "wrong-scale":
        return _wrong_scale(merge)
    if merge.verdict == "lossy":
        return (
            f"The adapter was merged, but rounding lost {percent(merge.lost)} of its update. No other tensor changed. "
            "Merge and save in float32, or keep the adapter apart."
        )
    if merge.verdict == "different":
        return _different(merge)
    if not merge.tensors:
        return "The adapter changes nothing, so there is no merge to check."
    return "The merge could not be checked in full."


def _wrong_scale(merge: Merge) -> str:
    scaled = _with(merge, "wrong-scale")
    scales = [tensor.scale or 0 for tensor in scaled]
    remedy = "Check `lora_alpha`, `r` and `use_rslora`, and their patterns, in the config that the merge used."
    if len(scaled) < sum(tensor.scale is not None for tensor in merge.tensors) or max(scales) > 1.1 * min(scales) > 0:
        return f"The update has a wrong scale in {_names(scaled)}. {remedy}"
    if math.isclose(merge.scale or 0, 2, rel_tol=0.02):
        return "The update was applied twice. Merge into a base that does not have it yet, or check `lora_alpha`."
    return f"The update was applied {merge.scale or 0:.3g} times, not once. {remedy}"


def _different(merge: Merge) -> str:
    different = _with(merge, "different")
    touched = [tensor for tensor in different if not tensor.reason]
    others = [tensor for tensor in different if tensor.reason]
    sentences = ["The second is not the first plus this adapter."]
    if touched:
        sentences.append(f"The change in {_names(touched)} is not the adapter's update.")
    if others:
        sentences.append(f"The adapter does not explain the change in {_names(others)}.")
    if lacking := _with(merge, "not-merged"):
        sentences.append(f"The update is absent from {_names(lacking)}.")
    return " ".join(sentences)


def _with(merge: Merge, verdict: MergeVerdict) -> list[MergedTensor]:
    return [tensor for tensor in merge.tensors if tensor.verdict == verdict]


def _names(tensors: list[MergedTensor]) -> str:
    return summary([tensor.name for tensor in tensors], 2)
