"""How values and statistics are written, the same in panel and terminal."""

import math
from collections.abc import Mapping, Sequence

from weightlint.wording import listed, quoted, shortened


def figure(value: float | None, digits: int = 4) -> str:
    """So many significant digits; a dash where there is no value."""
    if value is None or math.isnan(value):
        return "–"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def percent(share: float | None) -> str:
    """`0.0031%`, `12%`, `1,200%`."""
    if share is None or not math.isfinite(share):
        return figure(share)
    return f"{share:,.0%}" if 0.0995 <= share < 1e6 else f"{share * 100:.2g}%"


def leading(values: Sequence[float]) -> str:
    """The first few."""
    return " ".join(f"{value:.3g}" for value in values[:4]) + (" …" if values[4:] else "")


def non_finite(nan: int, inf: int) -> str:
    """`12 NaN, 1 infinite`."""
    return ", ".join(f"{count:,} {word}" for count, word in ((nan, "NaN"), (inf, "infinite")) if count)


def contrasted(a: str | None, b: str | None, width: int = 48) -> tuple[str, str]:
    """Two settings for a table. Long ones, such as chat templates, are shown from just before where they part."""
    start = 0
    if a is not None and b is not None and max(len(a), len(b)) > width:
        shared = next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
        start = max(shared - width // 3, 0)

    def excerpt(value: str | None) -> str:
        if value is None:
            return "(not set)"
        return ("…" if start else "") + shortened(value[start:], width)

    return excerpt(a), excerpt(b)


def unread_notes(reasons: Mapping[str, str], verb: str) -> list[str]:
    """A sentence for each reason that tensors have for not being read."""
    groups: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        groups.setdefault(reason, []).append(name)
    return [f"Not {verb} ({reason}): {listed(map(quoted, names))}." for reason, names in groups.items()]
