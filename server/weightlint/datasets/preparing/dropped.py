"""What a template leaves out of a chat.

Looking for a message's text in the rendering would be wrong both ways: templates trim and escape text, and a short
answer or a tool's name may be there for another reason. So each part gets a tag, and the tagged chat is rendered.
That is done once for all the chats of one shape.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

from weightlint.datasets.faults import Fault, Kind
from weightlint.datasets.preparing.chat_faults import is_answer
from weightlint.tokenizer.chat import REASONING_KEYS, Message
from weightlint.wording import listed, quoted

_THOUGHT_END = "</think>"
_REMEDY = "Use a template that writes such content, or put it into a message that this one writes."
_TOOLS_TAG = "Zq0toolsqZ"


class TaggedChat(NamedTuple):
    messages: list[Message]
    variables: dict[str, Any]
    #: What each tag stands for, in words.
    parts: dict[str, str]


def shape_of(messages: list[Message], variables: dict[str, Any]) -> Hashable:
    """All that a template is likely to ask when it decides what to write."""
    settings = [(name, bool(value) if name == "tools" else repr(value)) for name, value in variables.items()]
    return tuple(map(_message_shape, messages)), tuple(settings)


def _message_shape(message: Message) -> Hashable:
    shape: list[object] = [message["role"]]
    for key, value in message.items():
        if isinstance(value, str):
            shape.append((key, bool(value.strip()), _THOUGHT_END in value))
        elif isinstance(value, list):
            shape.append((key, *(str(item.get("type")) if isinstance(item, dict) else "" for item in value)))
        elif value is not None:
            shape.append(key)
    return tuple(shape)


def tagged(messages: list[Message], variables: dict[str, Any]) -> TaggedChat:
    chat = TaggedChat([], dict(variables), {})
    # Reasoning models are meant to forget the thoughts of earlier turns.
    last_answer = max((index for index, message in enumerate(messages) if is_answer(message)), default=-1)
    for index, message in enumerate(messages):
        chat.messages.append(_tagged_message(message, index + 1, index == last_answer, chat.parts))
    if tools := variables.get("tools"):
        chat.variables["tools"] = [_renamed_tool(tools[0], _TOOLS_TAG), *tools[1:]]
    return chat


def _tagged_message(message: Message, number: int, keeps_thought: bool, parts: dict[str, str]) -> Message:
    def tag(part: str) -> str:
        word = f"Zq{len(parts)}qZ"
        parts[word] = part
        return word

    copy = dict(message)
    name = f"message {number} ({quoted(message['role'], 40)})"
    content = message.get("content")
    if isinstance(content, str) and content.strip():
        thought, thought_end, answer = content.partition(_THOUGHT_END)
        if keeps_thought and thought_end and thought.replace("<think>", "").strip():
            content = thought + tag(f"the reasoning in {name}") + thought_end + answer
        copy["content"] = content + tag(f"the text of {name}")
    elif isinstance(content, list):
        copy["content"] = [
            {**part, "text": part["text"] + tag(f"the text of {name}")} if _is_text(part) else part for part in content
        ]
    reasoning_keys = [key for key in REASONING_KEYS if isinstance(message.get(key), str) and message[key].strip()]
    if keeps_thought and reasoning_keys:
        word = tag(f"the reasoning in {name}")
        copy.update({key: message[key] + word for key in reasoning_keys})
    if isinstance(calls := message.get("tool_calls"), list):
        copy["tool_calls"] = [
            _renamed_tool(call, tag(f"tool call {place} of {name}")) if _has_name(call) else call
            for place, call in enumerate(calls, 1)
        ]
    return copy


def _is_text(part: object) -> bool:
    return isinstance(part, dict) and isinstance(part.get("text"), str) and bool(part["text"].strip())


def _has_name(tool: object) -> bool:
    return isinstance(tool, dict) and (isinstance(tool.get("name"), str) or _has_name(tool.get("function")))


def _renamed_tool(tool: dict[str, Any], tag: str) -> dict[str, Any]:
    """A call or a definition has its name in `function`, or beside it."""
    copy = dict(tool)
    if _has_name(tool.get("function")):
        copy["function"] = _renamed_tool(tool["function"], tag)
    if isinstance(tool.get("name"), str):
        copy["name"] += tag
    return copy


def dropped_faults(chat: TaggedChat, rendering: str) -> list[Fault]:
    faults = []
    if lost := dict.fromkeys(part for tag, part in chat.parts.items() if tag not in rendering):
        faults.append(Fault(Kind.DROPPED, f"The chat template leaves out {listed(lost)}. {_REMEDY}"))
    tools = chat.variables.get("tools")
    if tools and _has_name(tools[0]) and _TOOLS_TAG not in rendering:
        reason = "The chat template does not write the row's `tools`. Describe them in a system message."
        faults.append(Fault(Kind.DROPPED_TOOLS, reason))
    return faults
