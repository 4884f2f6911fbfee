"""A tokenizer against the model beside it: the embedding's rows, and the ids that stop generation."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from weightlint import formats
from weightlint.formats.vocabulary import generates_text, is_token_embedding
from weightlint.records import Finding
from weightlint.runtime import files
from weightlint.tokenizer.engine import Engine
from weightlint.tokenizer.folder import CONFIG, GENERATION_CONFIG, MODEL_CONFIG, read_config
from weightlint.tokenizer.places import Place, at_key, at_token_setting, in_string
from weightlint.tokenizer.probes import Probe
from weightlint.wording import counted, listed, quoted

_VITAL_ROLES = ("bos", "eos", "pad", "unk")


def embedding_faults(folder: Path, engine: Engine, probe: Probe) -> Iterator[Finding]:
    facts = engine.facts
    rows, source = _embedding_rows(folder)
    if not rows or (facts.length <= rows and all(token.id < rows for token in facts.added)):
        return
    past = {number: token for token, number in engine.vocabulary().items() if number >= rows}
    if not past:
        return
    roles = {facts.id_of(role): role for role in reversed(_VITAL_ROLES)}
    written = {number for text in ["", *probe.prompts] for number in engine.encode(text, add_special_tokens=True)}
    unused = {token.id for token in facts.added if token.special} - written - roles.keys()
    vital = sorted(past.keys() - unused)
    shown = vital or sorted(past)
    tokens = listed(f"{quoted(past[number])} (id {number})" for number in shown)
    fact = f"The embedding has {counted(rows, 'row')} ({source}), and so none for {tokens}."
    if shown[0] in roles:
        place = at_token_setting(folder, f"{roles[shown[0]]}_token")
    else:
        place = in_string(folder / CONFIG, past[shown[0]]) if files.is_file(folder / CONFIG) else Place(folder)
    if place.line is None and files.is_file(folder / MODEL_CONFIG):
        place = at_key(folder / MODEL_CONFIG, "vocab_size")
    if vital:
        remedy = f"Call `model.resize_token_embeddings({max(past) + 1})` and save the model again."
        yield place.finding("vocab-exceeds-embedding", "error", f"{fact} The model crashes on such an id. {remedy}")
    else:
        yield place.finding("vocab-exceeds-embedding", "info", f"{fact} That is harmless while no text holds them.")


def _embedding_rows(folder: Path) -> tuple[int, str]:
    """Where a model has several embeddings, the largest: only a sure fault is reported."""
    if formats.is_model_folder(folder):
        tensors = formats.read(folder).tensors.items()
        found = [(each.shape[0], name) for name, each in tensors if len(each.shape) == 2 and is_token_embedding(name)]
        if found:
            return max(found)[0], quoted(max(found)[1])
    config = read_config(folder / MODEL_CONFIG)
    if "CTC" in str(config.get("architectures")):  # Such a model writes ids and never reads one.
        return 0, ""
    sizes = (config.get("vocab_size"), config.get("text_vocab_size"), _text_config(config).get("vocab_size"))
    return max((size for size in sizes if isinstance(size, int)), default=0), f"by `{MODEL_CONFIG}`"


def stop_faults(folder: Path, engine: Engine, probe: Probe) -> Iterator[Finding]:
    path, stops = stop_ids(folder)
    eos, turn_end = engine.facts.roles.get("eos"), probe.turn_end
    if not stops or not eos or (turn_end and turn_end.id in stops) or (eos.id in stops and not turn_end):
        return
    vocabulary = {number: token for token, number in engine.vocabulary().items() if number in stops}
    names = listed((f"{quoted(vocabulary[n])} (id {n})" if n in vocabulary else f"id {n}" for n in stops), last="or")
    end = turn_end or eos
    what = "the chat template ends a turn with" if turn_end else "the tokenizer's EOS is"
    fact = f"Generation stops only at {names}, but {what} {quoted(end.token)} (id {end.id})"
    remedy = f"Set `eos_token_id` to `{[*stops, end.id]}`."
    place = at_key(path, "eos_token_id")
    if eos.id in stops:
        yield place.finding("eos-mismatch", "info", f"{fact}. A base model is fine so; a chat model runs on. {remedy}")
    else:
        yield place.finding("eos-mismatch", "warning", f"{fact}, so the model runs on past its answer. {remedy}")


def stop_ids(folder: Path) -> tuple[Path, list[int]]:
    """`generate()` never asks the tokenizer."""
    if files.is_file(path := folder / GENERATION_CONFIG):
        setting = read_config(path).get("eos_token_id")
    else:
        config = read_config(path := folder / MODEL_CONFIG)
        setting = (_text_config(config) | config).get("eos_token_id") if generates_text(config) else None
    return path, [number for number in (setting if isinstance(setting, list) else [setting]) if isinstance(number, int)]


def _text_config(config: dict[str, Any]) -> dict[str, Any]:
    inner = config.get("text_config")
    return inner if isinstance(inner, dict) else {}
