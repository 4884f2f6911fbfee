"""A training run's settings as an editor sends them."""

from dataclasses import dataclass
from pathlib import Path

from weightlint.datasets.settings import Loss, Settings


@dataclass(frozen=True)
class TrainingChoices:
    max_length: int | None = None
    loss: Loss | None = None
    columns: dict[str, str] | None = None
    chat_template: Path | None = None
    eos_token: str | None = None

    def settings(self) -> Settings:
        return Settings(self.loss, self.columns or {}, {}, self.chat_template, self.eos_token)

    @property
    def limit(self) -> int | None:
        """The length at which rows are cut, if there is one."""
        return self.max_length if self.max_length and self.max_length > 0 else None
