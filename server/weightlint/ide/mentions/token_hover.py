"""What a string that looks like a special token is to a tokenizer."""

import re

from weightlint.formats.names import display_name
from weightlint.records import WeightlintError
from weightlint.runtime import files
from weightlint.tokenizer.folder import folder_of
from weightlint.wording import listed, quoted

#: What may be a special token, and so is worth loading a tokenizer for.
BRACKETED = re.compile(r"<[^<>\n]{1,80}>|\[/?[A-Za-z_0-9]{2,40}\]")
#: Special in so many tokenizers that a split is news.
_WELL_KNOWN = re.compile(
    r"</?(s|think|tool_call|tool_response|image)>|[<\[](bos|eos|pad|unk|mask|cls|sep)[>\]]", re.IGNORECASE
)


def describe_token(folder: files.AnyPath, text: str) -> str | None:
    """Markdown. None for any other string: `<div>` and `[INFO]` split too, and nobody wonders."""
    # The server imports this module as it starts.
    from weightlint.tokenizer.loading import load
    from weightlint.tokenizer.probes import MARKER, splits

    if not BRACKETED.fullmatch(text):
        return None
    home = folder_of(folder)
    try:
        engine = load(home)
        ids = engine.encode(text)
    except WeightlintError:
        return None
    added, name = engine.facts.added_by_text.get(text), quoted(display_name(home))
    if splits(engine, text, ids):
        if not (added or MARKER.fullmatch(text) or _WELL_KNOWN.fullmatch(text)):
            return None
        pieces = " ".join(map(quoted, engine.tokens(ids)))
        return f"{quoted(text)} **splits into {len(ids)} tokens** in {name}\n\n{pieces}\n\nIds: {quoted(ids, 400)}"
    if not ids or (not added and ids[0] == engine.facts.id_of("unk")):
        return None
    roles = [quoted(f"{role}_token") for role, token in engine.facts.roles.items() if token.token == text]
    if added and added.special:
        kind = f"A special token: the {listed(roles, 6)}." if roles else "A special token."
    else:
        kind = f"{'An added' if added else 'An ordinary'} token, not special: `skip_special_tokens` keeps it."
    return f"{quoted(text)} is **id {added.id if added else ids[0]}** in {name}\n\n{kind}"
