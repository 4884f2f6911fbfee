"""How counts, sizes, shapes and names are written, the same in hover, panel and terminal."""

import re
from collections.abc import Iterable, Sequence

_SHORT_DTYPES = (("bfloat", "bf"), ("float8_", "fp8_"), ("float4_", "fp4_"), ("float", "fp"))


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 tensor`, `6,400 tokens`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def abbreviated(number: int) -> str:
    """`6,144`, `134.5M`, `8.03B`."""
    for unit, size, digits in (("T", 10**12, 2), ("B", 10**9, 2), ("M", 10**6, 1)):
        if number >= size * 0.99995:
            return f"{number / size:.{digits}f}{unit}"
    return f"{number:,}"


def parameters(number: int) -> str:
    return f"{abbreviated(number)} parameter{'s' * (number != 1)}"


def file_size(size: int) -> str:
    """In decimal units, as the Hub shows them."""
    for unit, scale in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale * 0.99995:
            return f"{size / scale:.1f} {unit}"
    return counted(size, "byte")


def shape_text(shape: Sequence[int]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def short_dtype(dtype: str) -> str:
    """`bf16` for `bfloat16`."""
    return next((short + dtype[len(long) :] for long, short in _SHORT_DTYPES if dtype.startswith(long)), dtype)


def printable(text: str) -> str:
    """Control and direction characters as escapes, so that text from a file cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\u200d\u3000" else c.encode("unicode_escape").decode() for c in text)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def quoted(name: object, limit: int = 160) -> str:
    """A name from a file, for a message: one line, and a Markdown code span that it cannot break out of."""
    text = str(name)
    text = printable(text if len(text) <= limit else f"{text[: limit // 2]}…{text[-limit // 2 :]}") or " "
    fence = "`"
    while fence in text:
        fence += "`"
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def string_literal(text: str) -> str:
    """As a string in Python, JSON and YAML alike."""
    import json  # Every command and worker imports this module as it starts.

    return json.dumps(text, ensure_ascii=False) if text.isprintable() else ascii(text)


def listed(words: Iterable[str], limit: int = 3, last: str = "and") -> str:
    """`a, b and c`, or `a, b, c and 288 more`."""
    shown = list(words)
    if len(shown) > limit + 1:
        shown[limit:] = [f"{len(shown) - limit:,} more"]
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def natural_order(name: str) -> str:
    """A sort key that ignores letter case, and puts `checkpoint-20` before `checkpoint-100`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower())
