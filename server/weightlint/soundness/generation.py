"""The token ids that `generate()` would use."""

from collections.abc import Mapping
from typing import Any

from weightlint.formats.vocabulary import generates_text, may_have_token_rows
from weightlint.soundness import settings
from weightlint.soundness.folder import CONFIG, GENERATION_CONFIG, ModelFolder
from weightlint.soundness.verdict import Change, Verdict
from weightlint.wording import counted, listed, quoted

_EOS = "eos_token_id"
#: Each id, and what comes of one that is no token.
_IDS = {
    _EOS: "so generation never stops at it",
    "pad_token_id": "so generation crashes once one row of a batch has ended",
    "bos_token_id": "so generation without a prompt crashes",
    "decoder_start_token_id": "so generation crashes",
    "forced_bos_token_id": "so generation crashes",
    "forced_eos_token_id": "so generation crashes at its last token",
}


def faults(folder: ModelFolder) -> Verdict:
    if GENERATION_CONFIG not in folder.entries:
        return _out_of_range(folder, CONFIG, folder.config) if generates_text(folder.config) else Verdict()
    stated = folder.read_json(GENERATION_CONFIG)
    if stated is None:
        return Verdict()
    return _out_of_range(folder, GENERATION_CONFIG, stated) + _endless(folder, stated)


def _out_of_range(folder: ModelFolder, file: str, stated: Mapping[str, Any]) -> Verdict:
    size = _vocabulary_size(folder)
    wrong = {}
    for key in _IDS:
        if outside := [number for number in _numbers(stated.get(key)) if 0 < size <= number]:
            wrong[key] = outside[0]
    if not wrong:
        return Verdict()
    first = next(iter(wrong))
    facts = listed(f"{quoted(key)} is {number}" for key, number in wrong.items())
    message = (
        f"{facts}, but the model has {counted(size, 'token')}, {_IDS[first]}. "
        "The id is from another vocabulary: use that of this model's tokenizer."
    )
    return Verdict.of(folder.finding_in(file, [first], "config-mismatch", "warning", message))


def _endless(folder: ModelFolder, stated: Mapping[str, Any]) -> Verdict:
    if _numbers(stated.get(_EOS)) or not generates_text(folder.config):
        return Verdict()
    ends = folder.config.get(_EOS)
    if not _numbers(ends):
        ends = settings.section(folder.config, ["text_config"]).get(_EOS)
    if not _numbers(ends):
        return Verdict()
    message = (
        f"It has no `{_EOS}`, and `generate()` does not fall back on `{CONFIG}`, so the model runs on past its answer. "
        f"Set `{_EOS}` to {quoted(ends)}."
    )
    finding = folder.finding_in(GENERATION_CONFIG, [_EOS], "eos-mismatch", "warning", message)
    return Verdict((finding,), corrections={finding: (Change((_EOS,), None, ends),)})


def _vocabulary_size(folder: ModelFolder) -> int:
    """Where a model has several vocabularies, the largest: only a sure fault is reported. 0 where it has none."""
    sizes = []
    for keys, value in settings.leaves(folder.config):
        if keys[-1].endswith("vocab_size") and type(value) is int:
            sizes.append(value)
    if not sizes:
        return 0
    for name, tensor in folder.weights.tensors.items():
        if len(tensor.shape) == 2 and may_have_token_rows(name) and "pos" not in name:
            sizes.append(tensor.shape[0])
    return max(sizes)


def _numbers(setting: object) -> list[int]:
    values = setting if isinstance(setting, list) else [setting]
    return [value for value in values if type(value) is int]
