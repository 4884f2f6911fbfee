"""The tokenizer panel, and the status bar's count."""

import json
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from weightlint.api import tokenization
from weightlint.formats.names import display_name
from weightlint.ide.panels import request
from weightlint.ide.views import TreePage, TreeQuery, token_strip
from weightlint.ide.views.token_strip import Strip, Tokenized
from weightlint.ide.views.vocabulary import Scope, vocabulary_page
from weightlint.records import Finding, UsageError, WeightlintError
from weightlint.tokenizer import chat as chats
from weightlint.tokenizer import printed_ids
from weightlint.tokenizer.checks import faults
from weightlint.tokenizer.engine import ROLES, Engine, Span
from weightlint.tokenizer.folder import Unloadable
from weightlint.tokenizer.loading import load
from weightlint.tokenizer.rendered import Failure
from weightlint.tokenizer.templates import read_templates
from weightlint.wording import counted, listed, printable, quoted

#: These have controls of their own, or are not the user's to set.
_GIVEN_VARIABLES = ("messages", "tools", "add_generation_prompt")


@dataclass(frozen=True)
class Chat:
    messages: list[Any]
    #: As typed: JSON where it parses, else text. An empty one is left unset.
    variables: dict[str, str]
    generation_prompt: bool


@dataclass(frozen=True)
class Control:
    name: str
    #: What to choose from, or none where anything may be typed.
    choices: list[str]
    hint: str = ""


@dataclass(frozen=True)
class TokenRole:
    name: str
    token: str
    id: int | None


@dataclass(frozen=True)
class Remark:
    finding: Finding
    #: Where its line is, if it has one.
    file: Path | None = None
    place: str | None = None


@dataclass(frozen=True)
class TokenizerHeader:
    name: str
    remarks: list[Remark]
    #: None where the folder does not load.
    summary: str | None = None
    roles: list[TokenRole] | None = None
    #: For the chat template's variables. None where there is no template.
    controls: list[Control] | None = None


@dataclass(frozen=True)
class NamedTokenizer:
    folder: Path
    name: str


@dataclass(frozen=True)
class Decoding:
    text: str
    #: The text of each row of a batch.
    rows: list[str]
    strip: Strip


@dataclass(frozen=True)
class TokenComparison:
    names: list[str]
    strips: list[Strip]
    verdict: str
    #: The first token that differs.
    marked: int | None = None


@request
def tokenize(
    uri: Path, text: str | None = None, messages: Any = None, variables: dict[str, Any] | None = None
) -> tokenization.Tokenization:
    return tokenization.tokenize(uri, text, messages, variables)


@request
def identify(uri: Path) -> NamedTokenizer:
    """The tokenizer that a folder, or a file in it, stands for."""
    folder = tokenization.resolve(uri)
    return NamedTokenizer(folder, display_name(folder))


@request
def header(uri: Path) -> TokenizerHeader:
    folder = uri
    try:
        folder = tokenization.resolve(uri)
        facts, findings = load(folder).facts, faults(folder)
    except Unloadable as error:
        return TokenizerHeader(display_name(folder), [_remark(error.finding)])
    parts = [facts.class_name, counted(facts.length, "token")]
    if facts.length != facts.vocab_size:
        parts[-1] += f" ({facts.vocab_size:,} before added ones)"
    if facts.max_length:
        parts.append(f"max length {facts.max_length:,}")
    roles = [TokenRole(role, printable(token.token), token.id) for role in ROLES if (token := facts.roles.get(role))]
    remarks = list(map(_remark, findings))
    return TokenizerHeader(display_name(folder), remarks, " · ".join(parts), roles, _controls(folder))


def _remark(finding: Finding) -> Remark:
    path = Path(finding.path)
    return Remark(finding, path, f"{path.name}:{finding.line}") if finding.line else Remark(finding)


def _controls(folder: Path) -> list[Control] | None:
    if not (templates := read_templates(folder)):
        return None
    controls = {"chat_template": Control("chat_template", list(templates))} if list(templates) != ["default"] else {}
    for template in templates.values():
        for name, hints in chats.variables_of(template):
            if name not in _GIVEN_VARIABLES and name not in load(folder).facts.template_variables:
                is_switch = not hints or any(isinstance(hint, bool) for hint in hints)
                examples = listed([json.dumps(hint, ensure_ascii=False) for hint in hints if hint], last="or")
                controls[name] = Control(name, ["true", "false"]) if is_switch else Control(name, [], examples)
    return list(controls.values())


@request
def view(uri: Path, text: str = "", chat: Chat | None = None, start: int = 0) -> Strip:
    """The tokens of the chat's prompt if there is a chat, and else of the text."""
    source, trained = _tokenized(uri, text, chat)
    strip, engine = token_strip.strip(source, start, trained), source.engine
    if chat is None and (added := engine.tokens(engine.encode("", add_special_tokens=True))):
        strip.notes.append(f"By default, `tokenizer(text)` also adds {listed(map(quoted, added))}.")
    return strip


@request
def export(uri: Path, text: str = "", chat: Chat | None = None, ids: bool = False) -> str:
    """For the clipboard: all the ids, or the text that was encoded."""
    source, _ = _tokenized(uri, text, chat)
    return str(source.ids) if ids else source.text


@request
def decode(uri: Path, ids: str, start: int = 0) -> Decoding:
    """Takes ids as they are printed. Labels of -100 are left out."""
    engine = _engine(uri)
    printed = printed_ids.parse(ids)
    rows = [[number for number in row if number != printed_ids.IGNORED_LABEL] for row in printed.rows]
    numbers = list(chain.from_iterable(rows))
    for number, raw in zip(numbers, engine.tokens(numbers), strict=True):
        if not raw:
            raise UsageError(f"This tokenizer has {counted(engine.facts.length, 'token')}, and no id {number}.")
    notes = []
    if printed.field:
        notes.append(f"These are the {quoted(printed.field)}.")
    if len(rows) > 1:
        notes.append(f"The {len(rows):,} rows follow one another.")
    if masked := sum(map(len, printed.rows)) - len(numbers):
        notes.append(f"Left out: {counted(masked, 'label')} of -100.")
    texts = [engine.decode(row) for row in rows]
    source = Tokenized(engine, "".join(texts), numbers, None, tuple(notes))
    return Decoding(source.text, texts, token_strip.strip(source, start))


@request
def vocabulary(uri: Path, query: TreeQuery, scope: Scope) -> TreePage:
    return vocabulary_page(_engine(uri), query, scope)


@request
def compare(
    uri: Path, other: Path, text: str = "", chat: Chat | None = None, start: int | None = None
) -> TokenComparison:
    """Without `start`, the page with the first difference."""
    sides = [_tokenized(each, text, chat) for each in (uri, other)]
    marked, verdict = token_strip.first_difference(sides[0][0], sides[1][0])
    strips = [
        token_strip.strip(source, (marked or 0) if start is None else start, trained) for source, trained in sides
    ]
    names = [identify(each).name for each in (uri, other)]
    if names[0] == names[1]:
        names = [f"{identify(each).folder.parent.name}/{names[0]}" for each in (uri, other)]
    return TokenComparison(names, strips, verdict, marked)


@request
def count(uri: Path, text: str) -> str:
    return counted(_engine(uri).count([text])[0], "token")


def _engine(uri: Path) -> Engine:
    return load(tokenization.resolve(uri))


def _tokenized(uri: Path, text: str, chat: Chat | None) -> tuple[Tokenized, list[Span]]:
    folder, engine = tokenization.resolve(uri), _engine(uri)
    if chat is None:
        return token_strip.tokenized(engine, text), []
    if not (templates := read_templates(folder)):
        raise UsageError(f"{quoted(display_name(folder))} has no chat template.")
    variables = {name: chats.parse_value(typed) for name, typed in chat.variables.items() if typed.strip()}
    variables["add_generation_prompt"] = chat.generation_prompt
    [outcome] = chats.render([chats.prepare(engine.facts, templates, chat.messages, variables)])
    if isinstance(outcome, Failure):
        raise WeightlintError(outcome.sentence())
    return token_strip.tokenized(engine, outcome.text), outcome.generated
