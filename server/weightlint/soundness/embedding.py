"""The values of the token embedding and of the head: a tie that would lose one, and rows that were never trained."""

from pathlib import Path

from weightlint import tokenizer
from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.records import WeightlintError
from weightlint.soundness import sampling, settings
from weightlint.soundness.folder import CONFIG, ModelFolder
from weightlint.soundness.loads.outcome import Rehearsal
from weightlint.soundness.verdict import Change, Verdict
from weightlint.wording import listed, quoted

_TIE = "tie_word_embeddings"
#: Below this, a row is blank. Llama 3's reserved tokens have values near 1e-21, and trained ones near 1e-2.
_BLANK = 1e-12
_ROW_LENGTH = 2**16


def overwritten_head(folder: ModelFolder, rehearsal: Rehearsal, row_count: int | None) -> Verdict:
    """Compares so many rows of the two, or all."""
    tensors = folder.weights.tensors
    embedding, head = tensors.get(rehearsal.embedding), tensors.get(rehearsal.head)
    # Some classes tie whatever their config says, and then part the two again where they differ.
    if not (rehearsal.ties_head and embedding and head) or folder.config.get(_TIE) is False:
        return Verdict()
    with data.Reader() as reader:
        if embedding.shape != head.shape or not sampling.differ(reader, embedding, head, row_count or head.shape[0]):
            return Verdict()
    message = (
        f"The config ties the head to the embedding, but {quoted(rehearsal.head)} is stored with other values. "
        f"`tie_weights()` overwrites it, and so do loaders that trust the config. Set `{_TIE}` to `false`."
    )
    finding = folder.finding_in(CONFIG, [_TIE], "config-mismatch", "warning", message)
    return Verdict((finding,), corrections={finding: (Change((_TIE,), True, False),)})


def untrained_tokens(folder: ModelFolder, rehearsal: Rehearsal) -> Verdict:
    """Among the added tokens that the chat template writes."""
    tensors = folder.weights.tensors
    names = [name for name in (rehearsal.embedding, rehearsal.head) if name in tensors]
    names = [name for name in names if len(tensors[name].shape) == 2 and sampling.can_sample(tensors[name])]
    tokens = _written_tokens(Path(folder.path)) if names else {}
    with data.Reader() as reader:
        for name in names:
            # torch keeps the padding token's row of an embedding at zero.
            padding = _padding_ids(folder) if name == rehearsal.embedding else []
            if fact := _untrained_rows(reader, tensors[name], tokens, padding):
                message = (
                    f"The chat template writes {fact} in {quoted(name)}, so the model was never trained on them. "
                    "Train the embedding and the head too (in peft, with `modules_to_save`), "
                    "or use a template with tokens that the model knows."
                )
                return Verdict.of(folder.finding("untrained-tokens", "warning", message))
    return Verdict()


def _written_tokens(folder: Path) -> dict[int, str]:
    if not tokenizer.is_tokenizer_folder(folder):
        return {}
    from weightlint.tokenizer.loading import load  # Only a folder with a tokenizer pays for these imports.
    from weightlint.tokenizer.probes import probe
    from weightlint.tokenizer.templates import read_templates

    try:
        if not read_templates(folder):
            return {}
        engine = load(folder)
        written = [number for prompt in probe(folder).prompts for number in engine.encode(prompt)]
    except WeightlintError:  # The tokenizer's own check says why.
        return {}
    added = engine.facts.added_by_id
    return {number: added[number].token for number in written if number in added}


def _padding_ids(folder: ModelFolder) -> list[object]:
    return [value for keys, value in settings.leaves(folder.config) if keys[-1] == "pad_token_id"]


def _untrained_rows(reader: data.Reader, matrix: Tensor, tokens: dict[int, str], padding: list[object]) -> str | None:
    blank = []
    by_values: dict[tuple[float, ...], list[str]] = {}
    for number, token in tokens.items():
        if number >= matrix.shape[0]:
            continue
        values = sampling.values(reader, sampling.row(matrix, number, _ROW_LENGTH))
        if not all(abs(value) < _BLANK for value in values):
            by_values.setdefault(values, []).append(quoted(token))
        elif number not in padding:
            blank.append(quoted(token))
    if blank:
        return f"{listed(blank)}, with blank rows"
    for twins in by_values.values():
        if len(twins) > 1:
            return f"{listed(twins)}, with identical rows"
    return None
