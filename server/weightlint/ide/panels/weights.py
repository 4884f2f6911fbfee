"""The weights editor and the side bar's keys."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from weightlint import adapters, formats, tokenizer
from weightlint.api.collection import member_paths
from weightlint.api.inspection import Inspection, facts, headline, share_text, summarize
from weightlint.formats.names import display_name
from weightlint.ide.panels import request
from weightlint.ide.views import Row, Tone, TreePage, TreeQuery
from weightlint.ide.views.keys import Keys, keys_of
from weightlint.ide.views.tree import Column
from weightlint.records import Finding
from weightlint.runtime import files
from weightlint.wording import printable, shortened

#: What is past these is left out of the panel. `inspect --json` has it all.
_MOST_METADATA = 2000
_LONGEST_VALUE = 20_000


@dataclass(frozen=True)
class WeightsOverview:
    name: str
    kind: str
    headline: str
    facts: list[tuple[str, str]]
    findings: Sequence[Finding]
    metadata: list[tuple[str, str]]
    #: Such as the trainer's folders, which a shared screen should not show unasked.
    sensitive_metadata: list[tuple[str, str]]
    readable: bool
    has_tensors: bool
    #: Whether it has tensors or arrays.
    has_values: bool
    #: Whether the file stores other tensors than the model sees.
    is_packed: bool
    is_adapter: bool
    has_tokenizer: bool
    #: Whether it is a folder with models in it, and whether it is no model itself.
    has_members: bool
    is_collection: bool
    #: For a language model, the longest context that it states.
    context_length: int | None
    #: The editor to offer for a file that is not weights, such as one of Python's own `.pth` files.
    reopen: Literal["text", "other"] | None
    #: For the clipboard.
    text: str


@request
def inspect(uri: str | Path) -> Inspection:
    return summarize(uri)


@request
def overview(uri: str | Path) -> WeightsOverview:
    summary = summarize(uri)
    name = printable(display_name(summary.path))
    shares = {"Parts": summary.parts, "Types": summary.dtypes}
    stated = [*facts(summary), *((label, share_text(among)) for label, among in shares.items() if len(among) > 1)]
    stated = [(label, printable(line)) for label, line in stated]
    metadata = [
        (printable(key), shortened(value, _LONGEST_VALUE))
        for key, value in sorted(summary.metadata.items())[:_MOST_METADATA]
    ]
    lines = [f"{name}: {summary.kind}", headline(summary), *map(": ".join, stated)]
    findings = [f"{finding.severity}: {finding.message}" for finding in summary.findings]
    has_members = isinstance(uri, Path) and files.is_dir(uri) and bool(member_paths(formats.read(uri)))
    is_collection = has_members and not (summary.format and formats.is_model_folder(uri))
    return WeightsOverview(
        name,
        "Folder" if is_collection else summary.kind,
        headline(summary),
        stated,
        () if is_collection else summary.findings,
        has_members=has_members,
        is_collection=is_collection,
        metadata=[entry for entry in metadata if not adapters.is_sensitive(*entry)],
        sensitive_metadata=[entry for entry in metadata if adapters.is_sensitive(*entry)],
        readable=summary.format is not None,
        has_tensors=summary.tensor_count > 0,
        has_values=summary.tensor_count > 0 or bool(keys_of(uri).with_values),
        is_packed=summary.stored_count is not None,
        is_adapter=summary.adapter is not None,
        has_tokenizer=summary.has_tokenizer,
        context_length=summary.architecture.context_length if summary.architecture else None,
        reopen=None if summary.format else _other_editor(summary.path),
        text="\n".join(filter(None, [*lines, *findings])),
    )


def _other_editor(path: str) -> Literal["text", "other"] | None:
    try:
        with files.open_binary(path) as file:
            return "other" if b"\0" in file.read(1024) else "text"
    except OSError:
        return None


@request
def tree(uri: str | Path, query: TreeQuery) -> TreePage:
    return key_page(uri, query)


@request
def stored_tree(uri: str | Path, query: TreeQuery) -> TreePage:
    """The keys as the file has them, with each quantized layer's codes and scales."""
    keys = keys_of(uri, stored=True)
    return _with_inert_rows(keys.tree().page(query, keys.columns), keys)


@request
def branch(uri: Path, ids: Sequence[str]) -> TreePage:
    """One level, for the side bar, which draws every row that it is given."""
    keys = keys_of(uri)
    return keys.tree().below(ids, keys.columns, count=500)


@request
def special_tokens(uri: Path) -> TreePage:
    """What a tokenizer unfolds into in the side bar."""
    rows = [
        Row(role, special.token, role, 0, [printable(special.token), "" if special.id is None else f"id {special.id}"])
        for role, special in tokenizer.overview(uri).special_tokens.items()
    ]
    return TreePage([], rows, 0, len(rows))


def key_page(
    uri: str | Path,
    query: TreeQuery,
    more: Sequence[Column] = (),
    tone: Callable[[str], Tone | None] | None = None,
    apart: frozenset[str] = frozenset(),
    only_more: bool = False,
) -> TreePage:
    """A page of the key tree with `more` columns, which are also asked about keys that hold no tensor."""
    keys = keys_of(uri)
    return _with_inert_rows(keys.tree(apart).page(query, more if only_more else [*keys.columns, *more], tone), keys)


def _with_inert_rows(page: TreePage, keys: Keys) -> TreePage:
    return replace(page, rows=[row if row.key in keys.with_values else replace(row, inert=True) for row in page.rows])
