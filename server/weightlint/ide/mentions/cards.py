"""What a hover says of a model's path, and where a link on it leads."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from weightlint import formats, tokenizer
from weightlint.api.inspection import Inspection, facts, headline, summarize
from weightlint.formats.names import display_name
from weightlint.ide import markdown
from weightlint.ide.markdown import code, sentence
from weightlint.ide.mentions.paths import DocumentLocation, named_models
from weightlint.records import Finding, serious
from weightlint.runtime import files
from weightlint.wording import counted, listed

_OPEN_WEIGHTS = "Open key tree", "weightlint.inspect"
_OPEN_TOKENIZER = "Open tokenizer", "weightlint.openTokenizer"
_MOST_KEYS = 8
_MOST_FINDINGS = 3


class Link(NamedTuple):
    start: int
    end: int
    target: str
    label: str


def card(path: Path, command_links: bool = False) -> str | None:
    """Markdown. None for a path that is no weight file, model folder or tokenizer."""
    has_weights, has_tokenizer = _contents(path)
    paragraphs: list[str] = []
    commands = []
    if has_weights:
        paragraphs += _weights(summary := summarize(path))
        commands += [_OPEN_WEIGHTS] if summary.format else []
        if summary.has_tokenizer and not has_tokenizer:  # A GGUF's vocabulary is too long to read for a hover.
            commands.append(_OPEN_TOKENIZER)
    if has_tokenizer:
        paragraphs += _tokenizer(tokenizer.folder_of(path), named=not has_weights)
        commands.append(_OPEN_TOKENIZER)
    if command_links:
        uri = path.absolute().as_uri()
        paragraphs.append(" · ".join(markdown.command_link(label, command, uri) for label, command in commands))
    return "\n\n".join(filter(None, paragraphs)) or None


def absence(name: str) -> str:
    where = "" if Path(name).is_absolute() or name.startswith("~") else " in the workspace folder or beside this file"
    return f"{code(name)} does not exist{where}."


def links(text: str, language: str, place: DocumentLocation, command_links: bool) -> list[Link]:
    model_links = []
    for literal, path in named_models(text, language, place):
        target = path.absolute().as_uri()
        # Only our commands can show a folder, and VS Code's own link takes a `%` in a name for an escape.
        if command_links and (files.is_dir(path) or "%25" in target):
            _, command = _OPEN_WEIGHTS if _contents(path)[0] else _OPEN_TOKENIZER
            target = markdown.command_uri(command, target)
        model_links.append(Link(literal.start, literal.end, target, f"Open {display_name(path)}"))
    return model_links


def _contents(path: Path) -> tuple[bool, bool]:
    """Whether it holds weights, and whether a tokenizer."""
    if files.is_dir(path):
        return formats.is_model_folder(path), tokenizer.is_tokenizer_folder(path)
    is_tokenizer = tokenizer.is_tokenizer_file(path)
    return files.exists(path) and not is_tokenizer, is_tokenizer


def _weights(summary: Inspection) -> Iterator[str]:
    if summary.format and (summary.tensor_count or not serious(summary.findings)):
        # The tokenizer gets a paragraph of its own.
        lines = [f"{label}: {sentence(text)}" for label, text in facts(summary) if label != "Tokenizer"]
        if summary.top_level:
            lines.append(f"Keys: {listed((code(key.name, 40) for key in summary.top_level), _MOST_KEYS)}")
        yield _lines(f"**{summary.kind}** {code(display_name(summary.path))}", sentence(headline(summary)), *lines)
    yield from _findings(summary.findings)


def _tokenizer(folder: Path, named: bool) -> Iterator[str]:
    seen = tokenizer.overview(folder)
    if not seen.findings:
        traits = [
            f"{counted(seen.length, 'token')} in the vocabulary" if seen.length else "",
            "chat template" if seen.has_template else "no chat template",
            sentence(seen.class_name or ""),
        ]
        specials = (
            f"{role.upper()} {code(special.token, 40)} {'' if special.id is None else special.id}".rstrip()
            for role, special in seen.special_tokens.items()
        )
        title = f"**Tokenizer** {code(display_name(folder))}" if named else "**Tokenizer**"
        yield _lines(title, " · ".join(filter(None, traits)), " · ".join(specials))
    yield from _findings(seen.findings)


def _findings(findings: Sequence[Finding]) -> Iterator[str]:
    for finding in serious(findings)[:_MOST_FINDINGS]:
        yield f"**{finding.severity.capitalize()}:** {sentence(finding.message)}"


def _lines(*lines: str) -> str:
    return "  \n".join(filter(None, lines))
