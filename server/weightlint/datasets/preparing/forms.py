"""The forms that rows come in, each read into one kind of example."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from weightlint.datasets.settings import IGNORED_LABEL, Form, Loss
from weightlint.records import UsageError
from weightlint.tokenizer import chat
from weightlint.tokenizer.chat import Message
from weightlint.wording import listed, quoted

#: The parts of a row that another column can stand for.
PARTS = ("text", "messages", "prompt", "completion", "input_ids", "labels", "tools")
#: The columns that make a form. The first that a row has counts.
_FORMS: tuple[tuple[Form, set[str]], ...] = (
    ("input-ids", {"input_ids"}),
    ("prompt-completion", {"prompt", "completion"}),
    ("messages", {"messages"}),
    ("sharegpt", {"conversations"}),
    ("preference", {"chosen", "rejected"}),
    ("text", {"text"}),
    ("alpaca", {"instruction", "output"}),
)

Row = dict[str, Any]


class UnknownForm(UsageError):
    """Its one argument is the names of the row's columns."""

    def __str__(self) -> str:
        columns = f"only {listed(map(quoted, self.args[0]), limit=8)}" if self.args[0] else "nor any other value"
        return f"The row has no `text`, `messages`, or `prompt` and `completion`, {columns}."


@dataclass(frozen=True)
class TextExample:
    form: Form
    #: None where all of the row is to be learned.
    prompt: str | None
    completion: str
    #: A `text` column beside a prompt and a completion. TRL appends EOS to it, and then never reads it.
    rival_text: str | None = None


@dataclass(frozen=True)
class ChatExample:
    form: Form
    messages: list[Message]
    #: How many of the messages are the prompt, where the row has one.
    prompt_messages: int | None = None
    variables: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class IdsExample:
    form: Form
    ids: list[int]
    labels: list[int]


Example = TextExample | ChatExample | IdsExample


def check_columns(columns: Mapping[str, str]) -> None:
    for part in columns:
        if part not in PARTS:
            parts = listed(map(quoted, PARTS), limit=len(PARTS), last="or")
            raise UsageError(f"{quoted(part)} is no part of a row. A column can stand for {parts}.")


def renamed(row: Row, columns: Mapping[str, str]) -> Row:
    """Without nulls, which a table has for whatever a row lacks. The columns that a user names decide the form."""
    present = {name: value for name, value in row.items() if value is not None}
    if not columns:
        return present
    if not present.keys() >= set(columns.values()) - {columns.get("tools")}:
        raise UnknownForm(list(present))
    named = {part: present[name] for part, name in columns.items() if name in present}
    others = {name: value for name, value in present.items() if name not in columns.values()}
    for _, needed in _FORMS:
        if needed <= named.keys():
            rivals = {name for _, names in _FORMS for name in names}
            return {name: value for name, value in others.items() if name not in rivals} | named
    return others | named


def in_lower_case(row: Row) -> Row | None:
    """The row with its columns in lower case, if only that gives it a form. A spreadsheet's header has capitals."""
    if _has_form(row):
        return None
    lowered = {name.lower(): value for name, value in row.items()}
    return lowered if len(lowered) == len(row) and _has_form(lowered) else None


def _has_form(row: Row) -> bool:
    return any(needed <= row.keys() for _, needed in _FORMS)


def example_of(row: Row, loss: Loss | None = None, has_template: bool = True) -> Example:
    """Raises UsageError for a row that cannot be one."""
    for form, needed in _FORMS:
        if needed <= row.keys():
            if form == "input-ids":
                return _ready_ids(row, loss)
            if form == "alpaca":
                return _alpaca(row, has_template)
            return _READERS[form](row)
    raise UnknownForm(list(row))


def _text(row: Row) -> Example:
    return TextExample("text", None, _string(row, "text"))


def _messages(row: Row) -> Example:
    return ChatExample("messages", _chat(row["messages"]), None, _variables(row))


def _sharegpt(row: Row) -> Example:
    return ChatExample("sharegpt", _chat(row["conversations"]), None, _variables(row))


def _prompt_completion(row: Row) -> Example:
    if isinstance(row["prompt"], list) and isinstance(row["completion"], list):
        prompt = _chat(row["prompt"])
        completion = _chat(row["completion"]) if row["completion"] else []
        return ChatExample("prompt-completion", prompt + completion, len(prompt), _variables(row))
    if isinstance(row["prompt"], list) or isinstance(row["completion"], list):
        raise UsageError("`prompt` and `completion` must both be text, or both be lists of messages.")
    rival = row["text"] if isinstance(row.get("text"), str) else None
    return TextExample("prompt-completion", _string(row, "prompt"), _string(row, "completion"), rival)


def _preference(row: Row) -> Example:
    """The chosen side. Where it is a whole chat, its last message is the completion."""
    prompt = row.get("prompt")
    if isinstance(row["chosen"], str) and not isinstance(prompt, list):
        text = None if prompt is None else _string(row, "prompt")
        return TextExample("preference", text, row["chosen"])
    if isinstance(row["chosen"], str):
        chosen: list[Message] = [{"role": "assistant", "content": row["chosen"]}]
    else:
        chosen = _chat(row["chosen"])
    if isinstance(prompt, list):
        asked = _chat(prompt)
        return ChatExample("preference", asked + chosen, len(asked), _variables(row))
    if isinstance(prompt, str) and len(chosen) == 1:
        chosen = [{"role": "user", "content": prompt}, *chosen]
    return ChatExample("preference", chosen, len(chosen) - 1 or None, _variables(row))


def _alpaca(row: Row, as_chat: bool) -> Example:
    question = _string(row, "instruction")
    if row.get("input"):
        question += "\n\n" + _string(row, "input")
    if not as_chat:
        return TextExample("alpaca", question + "\n", _string(row, "output"))
    messages: list[Message] = [{"role": "user", "content": question}]
    if row.get("system"):
        messages.insert(0, {"role": "system", "content": _string(row, "system")})
    return ChatExample("alpaca", [*messages, {"role": "assistant", "content": _string(row, "output")}], len(messages))


def _ready_ids(row: Row, loss: Loss | None) -> Example:
    ids = _numbers(row, "input_ids")
    if "labels" in row:
        return IdsExample("input-ids", ids, _numbers(row, "labels", len(ids)))
    has_completion = "prompt" in row and "completion" in row
    masks = ["assistant_masks"]
    if loss == "completion" or (loss != "all" and has_completion):
        masks.append("completion_mask")
    labels = ids
    for name in masks:
        if name in row:
            mask = _numbers(row, name, len(ids))
            labels = [label if kept else IGNORED_LABEL for label, kept in zip(labels, mask, strict=True)]
    return IdsExample("input-ids", ids, labels)


_READERS: dict[Form, Callable[[Row], Example]] = {
    "text": _text,
    "messages": _messages,
    "sharegpt": _sharegpt,
    "prompt-completion": _prompt_completion,
    "preference": _preference,
}


def _string(row: Row, name: str) -> str:
    value = row[name]
    if not isinstance(value, str):
        raise UsageError(f"`{name}` must be text, and is {quoted(value, 40)}.")
    return value


def _numbers(row: Row, name: str, length: int | None = None) -> list[int]:
    values = _unpacked(row[name])
    if not isinstance(values, list) or not set(map(type, values)) <= {int, bool}:
        raise UsageError(f"`{name}` must be a list of whole numbers.")
    if length is not None and len(values) != length:
        raise UsageError(f"`{name}` has {len(values):,} entries, and `input_ids` has {length:,}.")
    return values


def _chat(value: object) -> list[Message]:
    messages = _unpacked(value)
    if isinstance(messages, list):
        messages = list(map(_with_chatml_keys, messages))
    return chat.checked_messages(messages)


def _with_chatml_keys(message: Any) -> Any:
    """TRL renames ShareGPT's keys, and leaves its roles `human` and `gpt` as they are."""
    if not isinstance(message, dict) or "from" not in message:
        return message
    keys = {"from": "role", "value": "content"}
    return {keys.get(key, key): value for key, value in message.items()}


def _variables(row: Row) -> dict[str, Any]:
    variables = {}
    if tools := _unpacked(row.get("tools")):
        variables["tools"] = tools
    if isinstance(more := _unpacked(row.get("chat_template_kwargs")), dict):
        variables.update(more)
    return variables


def _unpacked(value: Any) -> Any:
    """A table needs one type for each column, so data sets often keep lists as JSON text."""
    return chat.parse_value(value) if isinstance(value, str) else value
