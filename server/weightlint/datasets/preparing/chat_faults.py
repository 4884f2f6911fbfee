"""What is wrong with a row's messages, whatever the template makes of them."""

from collections.abc import Iterator

from weightlint.datasets.faults import Fault, Kind
from weightlint.datasets.preparing.forms import ChatExample
from weightlint.tokenizer.chat import REASONING_KEYS, Message
from weightlint.tokenizer.templates import Template
from weightlint.wording import quoted

_USUAL_ROLES = frozenset({"system", "developer", "user", "assistant", "tool"})
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "observation": "tool", "function_call": "assistant"}
_ANSWER_ROLES = frozenset({"assistant", "gpt", "model", "function_call"})


def is_answer(message: Message) -> bool:
    return message["role"] in _ANSWER_ROLES


def chat_faults(example: ChatExample, template: Template) -> Iterator[Fault]:
    messages = example.messages
    for number, message in enumerate(messages, 1):
        if not _knows_role(template, message["role"]):
            yield Fault(Kind.UNKNOWN_ROLE, _unknown_role(number, message["role"]))
            break
    learned_from = example.prompt_messages or 0
    answers = [index for index in range(learned_from, len(messages)) if is_answer(messages[index])]
    if not answers and all(_knows_role(template, message["role"]) for message in messages[learned_from:]):
        reason = (
            "No message to learn from is the assistant's, so the row teaches no answer. Add one, or remove the row."
        )
        yield Fault(Kind.NO_ANSWER, reason)
    for index in answers:
        if _is_empty(messages[index]):
            reason = f"Message {index + 1}, the assistant's, is empty, so the model learns to say nothing."
            yield Fault(Kind.EMPTY_ANSWER, f"{reason} Fill it in, or remove the row.")
            break


def _knows_role(template: Template, role: str) -> bool:
    return role in _USUAL_ROLES or f"'{role}'" in template.source or f'"{role}"' in template.source


def _unknown_role(number: int, role: str) -> str:
    fact = f"Message {number} has the role {quoted(role, 40)}, which the chat template does not know."
    if role in _SHAREGPT_ROLES:
        return f"{fact} TRL leaves ShareGPT's roles as they are. Rename `human` to `user` and `gpt` to `assistant`."
    return f"{fact} Use `system`, `user`, `assistant` or `tool`."


def _is_empty(message: Message) -> bool:
    content = message.get("content")
    if content.strip() if isinstance(content, str) else content:
        return False
    return not any(message.get(key) for key in ("tool_calls", "function_call", *REASONING_KEYS))
