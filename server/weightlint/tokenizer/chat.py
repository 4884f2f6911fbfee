"""Turning messages into a prompt as `apply_chat_template` does, in a process that can be stopped."""

import json
import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any

from weightlint.records import UsageError
from weightlint.runtime.worker import Worker, WorkerDied, WorkerTimeout
from weightlint.tokenizer.engine import Facts
from weightlint.tokenizer.installed import chat_code_has
from weightlint.tokenizer.rendered import Failure, Prompt, Variable
from weightlint.tokenizer.templates import Template
from weightlint.wording import listed, quoted

MAX_SECONDS = 1.5
_START_SECONDS = 60
#: Of a template, as compiled on a very slow machine.
_CHARACTERS_A_SECOND = 2000
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")

Message = Mapping[str, Any]
#: A template and all its variables.
Job = tuple[Template, dict[str, Any] | None]

_renderer = Worker()
_turn = threading.Lock()


@cache
def warm_up() -> None:
    """Lets the renderer start, and import Jinja, while the vocabulary loads."""
    with _turn:
        _renderer.start()
    threading.Thread(target=render, args=([],), daemon=True).start()


def parse_value(typed: str) -> Any:
    """A variable as a user types it: JSON where it parses, else text."""
    try:
        return json.loads(typed)
    except (ValueError, RecursionError):
        return typed


def checked_messages(messages: object) -> list[Message]:
    example = '`{"role": "user", "content": "Hi"}`'
    if not isinstance(messages, list | tuple) or not messages:
        raise UsageError(f"The messages must be a list of one or more objects such as {example}.")
    for number, message in enumerate(messages, 1):
        if not isinstance(message, Mapping):
            raise UsageError(f"Message {number} must be an object such as {example}.")
        if not isinstance(message.get("role"), str):
            raise UsageError(f"Message {number} has no `role`. A message looks like {example}.")
        if "content" not in message and message["role"] in ("user", "system"):
            raise UsageError(f"Message {number} has no `content`. A message looks like {example}.")
        if isinstance(message.get("content"), int | float):
            raise UsageError(f"The `content` of message {number} must be text, or a list of parts.")
    return list(messages)


def prepare(facts: Facts, templates: Mapping[str, Template], messages: object, variables: Mapping[str, Any]) -> Job:
    """`variables` are the keyword arguments of `apply_chat_template`."""
    for name in ("messages", "continue_final_message"):
        if variables.get(name):
            raise UsageError(f"`{name}` is not a template variable, and cannot be set as one.")
    for name in ("tools", "documents"):
        value = variables.get(name) or []
        if not isinstance(value, list | tuple) or not all(isinstance(item, Mapping) for item in value):
            raise UsageError(f"`{name}` must be a JSON list of objects.")
    with_tools = variables.get("tools") is not None and "tool_use" in templates
    name = str(variables.get("chat_template") or ("tool_use" if with_tools else "default"))
    if name not in templates:
        names = listed(map(quoted, templates), last="or")
        raise UsageError(
            f"There is no chat template named {quoted(name)}. Set the variable `chat_template` to {names}."
        )
    chat = list(map(_normalized, checked_messages(messages)))
    defaults = {"tools": None, "documents": None, "add_generation_prompt": True}
    return templates[name], {**defaults, **facts.template_variables, **variables, "messages": chat}


def _normalized(message: Message) -> Message:
    drops_none = chat_code_has("_normalize_chat_messages")
    kept = {key: value for key, value in message.items() if value is not None or not drops_none}
    reasoning = next((kept[key] for key in REASONING_KEYS if kept.get(key) is not None), None)
    if reasoning is None or not chat_code_has("_alias_reasoning_fields"):
        return kept
    return {"thinking": reasoning, **kept, "reasoning_content": reasoning}


def render(jobs: Sequence[Job]) -> list[Prompt | Failure]:
    """An outcome for each job. If one has to be killed, all get that failure."""
    try:
        sources = [(template.source, variables) for template, variables in jobs]
        return list(_in_sandbox("render", sources, seconds_for(template for template, _ in jobs)))
    except RecursionError:
        return [Failure("error", "the messages or variables are nested too deeply")] * len(jobs)
    except (WorkerTimeout, WorkerDied) as error:
        return [stopped(error)] * len(jobs)


def seconds_for(templates: Iterable[Template]) -> float:
    """How long the sandbox may be silent. Python compiles a template in one step, during which it must be."""
    longest = max((len(template.source) for template in templates), default=0)
    return MAX_SECONDS + min(longest / _CHARACTERS_A_SECOND, _START_SECONDS)


def stopped(error: WorkerTimeout | WorkerDied) -> Failure:
    if isinstance(error, WorkerTimeout):
        return Failure("runaway", f"runs for more than {MAX_SECONDS} s")
    return Failure("runaway", "exhausts the memory or the stack")


@lru_cache(maxsize=16)
def variables_of(template: Template) -> list[Variable]:
    try:
        return list(_in_sandbox("variables", template.source, seconds_for([template])))
    except (WorkerTimeout, WorkerDied):
        return []


def _in_sandbox(function: str, argument: object, seconds: float) -> Any:
    with _turn:
        # A slow start on a busy machine must not count against the template.
        _renderer.call(partial(_run, "render", []), _START_SECONDS)
        return _renderer.call(partial(_run, function, argument), seconds, listener=lambda *_: None)


def _run(function: str, argument: object) -> Any:
    """By name, so that only the worker pays for importing Jinja."""
    from weightlint.tokenizer import sandbox

    return getattr(sandbox, function)(argument)
