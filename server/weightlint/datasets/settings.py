"""The choices of a training run that decide a row's ids and labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

#: `SFTConfig.max_length`, where it is not given.
TRL_MAX_LENGTH = 1024
IGNORED_LABEL = -100

Form = Literal["text", "messages", "sharegpt", "prompt-completion", "alpaca", "preference", "input-ids"]
Loss = Literal["all", "completion", "assistant"]


@dataclass(frozen=True)
class Settings:
    """The length is not among them: rows are prepared whole, and any length is applied afterwards."""

    #: None is TRL's choice: the completion where a row has one, else all.
    loss: Loss | None = None
    #: The file's column for each part of a row, such as `{"prompt": "question"}`.
    columns: Mapping[str, str] = field(default_factory=dict)
    #: For the chat template. A row's own win.
    variables: Mapping[str, Any] = field(default_factory=dict)
    #: `SFTConfig.chat_template_path` and `SFTConfig.eos_token`.
    chat_template: Path | None = None
    eos_token: str | None = None

    def __hash__(self) -> int:
        return hash((self.loss, self.chat_template, self.eos_token))
