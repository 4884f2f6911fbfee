"""A row as the text that the tokenizer gets, on its way from a worker."""

from dataclasses import dataclass, field

from weightlint.datasets.faults import Fault
from weightlint.datasets.settings import Form
from weightlint.tokenizer.engine import Span


@dataclass(slots=True)
class Draft:
    form: Form
    text: str = ""
    #: Whether the template wrote the text. If not, the tokenizer adds its special tokens.
    is_chat: bool = False
    #: The prompt alone, where the row has one.
    prompt: str | None = None
    #: What the template marks as generated, where only that gets loss.
    generated: list[Span] | None = None
    #: The text up to the end of the last answer's words, where more messages follow it.
    answered: str | None = None
    #: Where the row brings its own.
    ids: list[int] | None = None
    labels: list[int] | None = None
    faults: list[Fault] = field(default_factory=list)
    #: Why SFTTrainer would not take the row as it is.
    obstacle: str | None = None


@dataclass(slots=True)
class Refused:
    """A row that gives no tokens."""

    fault: Fault
    #: Its columns, where the fault is that they make no known form.
    columns: list[str] | None = None
    #: Whether the template had to be stopped, so that no further row should be tried.
    ran_away: bool = False
