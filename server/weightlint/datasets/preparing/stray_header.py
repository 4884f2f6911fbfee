"""Whether a template opens another answer after the last one, although no generation prompt was asked for."""

from weightlint.tokenizer.chat import Message
from weightlint.tokenizer.engine import Facts
from weightlint.tokenizer.probes import MARKER

_QUESTION, _ANSWER = "Zq1qZ", "Zq2qZ"
EXCHANGE: list[Message] = [{"role": "user", "content": _QUESTION}, {"role": "assistant", "content": _ANSWER}]


def stray_header(rendering: str, facts: Facts) -> str | None:
    """From the rendering of EXCHANGE: the assistant's header that follows the answer, if one does."""
    before, answered, after = rendering.rpartition(_ANSWER)
    _, asked, between = before.rpartition(_QUESTION)
    if not (asked and answered):
        return None
    header = _after_turn_end(after, facts)
    first_line = header.partition("\n")[0].strip()
    opening = _after_turn_end(between, facts)
    if not first_line or first_line not in opening:
        return None
    # A sign on a line of its own may end both turns, with the real header after it.
    is_turn_end = after.strip() == first_line and opening.strip() != first_line
    return None if is_turn_end else header


def _after_turn_end(text: str, facts: Facts) -> str:
    """Without the token that ends a turn. Where that is plain text, it is what stands on the message's own line."""
    stripped = text.lstrip()
    if "\n" in text[: len(text) - len(stripped)] and not _starts_with_eos(stripped, facts):
        return stripped
    if marker := MARKER.match(stripped):
        return stripped[marker.end() :].lstrip()
    for token in facts.added:
        if stripped.startswith(token.token):
            return stripped.removeprefix(token.token).lstrip()
    return stripped.partition("\n")[2].lstrip()


def _starts_with_eos(text: str, facts: Facts) -> bool:
    eos = facts.template_variables.get("eos_token")
    return bool(eos) and text.startswith(str(eos))
