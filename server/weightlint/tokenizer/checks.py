"""All the findings of a tokenizer folder."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from weightlint.records import Finding
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.tokenizer import model
from weightlint.tokenizer.engine import Facts
from weightlint.tokenizer.folder import BACKEND, CONFIG, PROCESSOR_TEMPLATE, TEMPLATE, Unloadable, is_gguf
from weightlint.tokenizer.gguf_checks import faults_without_ids, gguf_faults
from weightlint.tokenizer.loading import load
from weightlint.tokenizer.places import at_key, at_token_setting
from weightlint.tokenizer.probes import probe
from weightlint.tokenizer.templates import read_templates
from weightlint.wording import quoted


def check(folder: Path) -> list[Finding]:
    """Raises WeightlintError where the folder cannot be judged, as for a missing package."""
    try:
        return list(faults(folder))
    except Unloadable as error:
        if is_gguf(folder):
            return _unloaded_gguf(folder, error.finding)
        if error.finding.code == "needs-remote-code":
            return [replace(error.finding, severity="warning")]
        claims_a_tokenizer = error.finding.code != "no-tokenizer" or files.exists(folder / CONFIG)
        return [error.finding] if claims_a_tokenizer else []


def _unloaded_gguf(path: Path, refusal: Finding) -> list[Finding]:
    """A GGUF needs no tokenizer, and one that is not reproduced is no fault of the file's."""
    if refusal.code == "no-tokenizer":
        return []
    if refusal.code != "unsupported-format":
        return [refusal]
    unexamined = replace(refusal, severity="info")
    try:
        return [*faults_without_ids(path), unexamined]
    except Unloadable:
        return [unexamined]


@cached(32)
def faults(folder: Path) -> tuple[Finding, ...]:
    """Raises Unloadable: a folder that does not load gets no further checks."""
    if is_gguf(folder):
        return tuple(gguf_faults(folder))
    engine, probed = load(folder), probe(folder)
    found = [*probed.findings, *_remarks(folder, engine.facts)]
    for against_model in (model.embedding_faults, model.stop_faults):
        try:
            found += against_model(folder, engine, probed)
        except Unloadable as error:  # A broken generation config does not keep the tokenizer from loading.
            found.append(error.finding)
    return tuple(sorted(found, key=lambda finding: ("error", "warning", "info").index(finding.severity)))


def _remarks(folder: Path, facts: Facts) -> Iterator[Finding]:
    if (pad := facts.roles.get("pad")) and pad.id == facts.id_of("eos"):
        message = (
            f"Pad and EOS are both {quoted(pad.token)} (id {pad.id}). A collator that masks labels by the pad id hides "
            "every EOS from the loss, and the model never learns to stop. Mask by position, or pad with another token."
        )
        yield at_token_setting(folder, "pad_token").finding("pad-is-eos", "info", message)
    if facts.departure:
        text, by_class, by_file = facts.departure
        message = (
            f"`{facts.class_name}` builds its own rules and reads {quoted(text)} as {quoted(' '.join(by_class))}, "
            f"where `{BACKEND}` gives {quoted(' '.join(by_file))}. "
            "To follow the file, load it with `PreTrainedTokenizerFast`."
        )
        yield at_key(folder / CONFIG, "tokenizer_class").finding("class-overrides-file", "info", message)
    if files.is_file(folder / PROCESSOR_TEMPLATE) and not read_templates(folder):
        message = (
            f"Only processors read `{PROCESSOR_TEMPLATE}`, so the tokenizer has no template. Save it as `{TEMPLATE}`."
        )
        yield at_key(folder / PROCESSOR_TEMPLATE, "chat_template").finding("template-ignored", "info", message)
