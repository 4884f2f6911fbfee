"""What a chat template does with two plain chats, and the faults that this shows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from weightlint.records import Finding
from weightlint.runtime.cache import cached
from weightlint.tokenizer import chat
from weightlint.tokenizer.engine import AddedToken, Engine
from weightlint.tokenizer.folder import CONFIG
from weightlint.tokenizer.loading import load
from weightlint.tokenizer.places import at_key
from weightlint.tokenizer.rendered import Failure, Prompt
from weightlint.tokenizer.templates import Template, read_templates
from weightlint.wording import listed, quoted

MARKER = re.compile(r"<\|[^|<>\n]{1,80}\|>|<｜[^｜<>\n]{1,80}｜>|<(?:start|end)_of_turn>")
_QUESTION = {"role": "user", "content": "Which way is north"}
_ANSWER = {"role": "assistant", "content": "Follow the pole star"}
_SYSTEM = {"role": "system", "content": "Be brief"}
_TOOL = {
    "type": "function",
    "function": {
        "name": "compass",
        "description": "Gives a bearing",
        "parameters": {"type": "object", "properties": {}, "required": []},
    },
}
#: A template without one refuses every chat.
_CONDITION = re.compile(r"\bif\b")


@dataclass(frozen=True)
class Probe:
    findings: list[Finding] = field(default_factory=list)
    #: Those of the two that rendered.
    prompts: list[str] = field(default_factory=list)
    #: The first added token after the assistant's text.
    turn_end: AddedToken | None = None
    #: Whether the template is made for other messages than plain ones.
    needs_more: bool = False


@cached(16)
def probe(folder: Path) -> Probe:
    return probe_templates(load(folder), read_templates(folder))


def probe_templates(engine: Engine, templates: dict[str, Template]) -> Probe:
    others = [template for name, template in templates.items() if name != "default"]
    jobs: list[chat.Job] = [(template, None) for template in others]
    if default := templates.get("default"):
        jobs.append(chat.prepare(engine.facts, templates, [_QUESTION], {}))
        jobs.append(chat.prepare(engine.facts, templates, [_QUESTION, _ANSWER], {"add_generation_prompt": False}))
    outcomes = chat.render(jobs) if jobs else []
    if outcomes and isinstance(last := outcomes[-1], Failure) and last.kind == "runaway":
        return Probe([last.finding(jobs[-1][0])])
    found = [fault.finding(other) for other, fault in zip(others, outcomes, strict=False) if isinstance(fault, Failure)]
    if not default:
        return Probe(found)
    failures = [outcome for outcome in outcomes[-2:] if isinstance(outcome, Failure)]
    prompts = [outcome.text for outcome in outcomes[-2:] if isinstance(outcome, Prompt)]
    fatal = [failure for failure in failures if not prompts or failure.kind in ("sandbox", "runaway")]
    if fatal and (need := _need(engine, templates, fatal[0])):
        message = f"{fatal[0].sentence('a plain user message')} It {need}, so try it on your own messages."
        remark = default.place_of_line(fatal[0].line).finding("template-error", "info", message)
        return Probe([*found, remark], needs_more=True)
    if fatal:
        return Probe([*found, fatal[0].finding(default, "a plain user message")])
    _, answered, tail = prompts[-1].rpartition(_ANSWER["content"])
    tail = tail if answered else ""
    added = (engine.facts.added_by_id.get(number) for number in engine.encode(tail))
    turn_end = next((token for token in added if token and token.token.strip() and token.token in tail), None)
    found += _faults_of_start(engine, default, prompts[0])
    found += _split_markers(engine, default, prompts, "" if turn_end else tail)
    return Probe(found, prompts, turn_end)


def _need(engine: Engine, templates: dict[str, Template], failure: Failure) -> str | None:
    """What a template that fails on a plain chat is made for, where that is its design."""
    if failure.kind not in ("refusal", "error"):
        return None
    in_parts = _QUESTION | {"content": [{"type": "text", "text": _QUESTION["content"]}]}
    trials = {
        "takes content as a list of parts": chat.prepare(engine.facts, templates, [in_parts], {}),
        "needs `tools`": chat.prepare(engine.facts, {"default": templates["default"]}, [_QUESTION], {"tools": [_TOOL]}),
        "needs a system message": chat.prepare(engine.facts, templates, [_SYSTEM, _QUESTION], {}),
    }
    for need, outcome in zip(trials, chat.render(list(trials.values())), strict=True):
        if isinstance(outcome, Prompt):
            return need
    if failure.kind == "refusal" and _CONDITION.search(templates["default"].source):
        return "asks for more than plain text"
    return None


def splits(engine: Engine, marker: str, ids: list[int]) -> bool:
    """Whether these ids spell the marker in pieces. A space that is put before its one id is no split."""
    added = engine.facts.added_by_text.get(marker)
    return len(ids) > 1 and not (added and added.id in ids)


def _faults_of_start(engine: Engine, template: Template, prompt: str) -> Iterator[Finding]:
    if prompt.startswith("\ufeff"):
        message = (
            "Every prompt starts with a byte order mark (U+FEFF), which the model gets as tokens. "
            "Save the template as UTF-8 without one."
        )
        yield template.place_of("\ufeff").finding("template-error", "warning", message)
    if not (bos := engine.facts.roles.get("bos")):
        return
    if engine.encode(prompt)[:2] == [bos.id] * 2:
        message = f"The chat template starts each prompt with BOS {quoted(bos.token)} twice. Remove one of them."
        yield template.place_of("bos_token", bos.token).finding("double-bos", "warning", message)
    elif engine.encode(prompt, add_special_tokens=True)[:2] == [bos.id] * 2:
        message = (
            f"The chat template writes BOS {quoted(bos.token)} and the tokenizer adds one too, so `tokenizer(prompt)` "
            "starts with two. Encode a rendered prompt with `add_special_tokens=False`."
        )
        yield template.place_of("bos_token", bos.token).finding("double-bos", "info", message)


def _split_markers(engine: Engine, template: Template, prompts: list[str], unended_tail: str) -> Iterator[Finding]:
    encoded = {marker: engine.encode(marker) for marker in dict.fromkeys(MARKER.findall("\n".join(prompts)))}
    split = [marker for marker, ids in encoded.items() if splits(engine, marker, ids)]
    if not split:
        return
    sizes = listed(f"{quoted(marker)} ({len(encoded[marker])} ids)" for marker in split)
    fact = f"The chat template writes {sizes}, which the tokenizer splits like plain text"
    if known := [marker for marker in split if marker in engine.facts.added_by_text]:
        if engine.facts.splits_special_tokens:
            place = at_key(template.path.parent / CONFIG, "split_special_tokens")
            remedy = "because `split_special_tokens` is on. Turn it off."
        else:
            place = template.place_of(*known)
            remedy = "although they are added tokens. Check their `normalized` and `single_word` flags."
        yield place.finding("split-special-token", "warning", f"{fact} {remedy}")
    elif ending := [marker for marker in split if marker in unended_tail]:
        remedy = "Add the markers as special tokens and resize the embedding, or use this model's own template."
        message = f"{fact}, so no one id ends a turn. {remedy}"
        yield template.place_of(*ending).finding("split-special-token", "warning", message)
    else:
        message = f"{fact}. That is right only if the model was trained so."
        yield template.place_of(*split).finding("split-special-token", "info", message)
