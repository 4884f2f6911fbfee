"""What the sandbox hands back: a prompt, a failure, or a template's variables."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from weightlint.records import Finding
from weightlint.tokenizer.engine import Span
from weightlint.wording import quoted

if TYPE_CHECKING:  # The sandbox imports this module as it starts, and needs no file readers.
    from weightlint.tokenizer.templates import Template

_FAILURE_WORDS = {
    "syntax": "does not compile",
    "sandbox": "does what transformers' sandbox forbids",
    "refusal": "rejects {chat}",
    "error": "fails on {chat}",
}


class Prompt(NamedTuple):
    text: str
    #: What `{% generation %}` marks: the part that is trained on.
    generated: list[Span]


class Failure(NamedTuple):
    kind: Literal["syntax", "sandbox", "refusal", "error", "runaway"]
    reason: str
    #: In the template, which may be one line of a JSON file.
    line: int | None = None

    def sentence(self, chat: str = "these messages") -> str:
        if self.kind == "runaway":
            return f"The chat template {self.reason}, and was stopped. Look for a loop or a value that has no bound."
        where = f" (line {self.line} of the template)" if self.line else ""
        return f"The chat template {_FAILURE_WORDS[self.kind].format(chat=chat)}{where}: {quoted(self.reason, 300)}"

    def finding(self, template: "Template", chat: str = "these messages") -> Finding:
        return template.place_of_line(self.line).finding("template-error", "error", self.sentence(chat))


class Variable(NamedTuple):
    name: str
    #: Values that the template compares it with or gives it; `""` if it is printed, `[]` if it is used otherwise.
    hints: list[Any]
