"""Turns rows into drafts. Only a worker of its own runs this, since it runs the chat template."""

from collections.abc import Hashable

from weightlint.datasets.faults import Fault, Kind
from weightlint.datasets.preparing import dropped, forms
from weightlint.datasets.preparing.chat_faults import chat_faults, is_answer
from weightlint.datasets.preparing.drafts import Draft, Refused
from weightlint.datasets.preparing.forms import ChatExample, IdsExample, TextExample
from weightlint.datasets.preparing.obstacles import CAPITALS, obstacle
from weightlint.datasets.preparing.recipe import Recipe
from weightlint.datasets.preparing.stray_header import EXCHANGE, stray_header
from weightlint.datasets.reading.batch import Content, Unreadable
from weightlint.datasets.reading.json_rows import parsed
from weightlint.records import UsageError
from weightlint.tokenizer import chat, sandbox
from weightlint.tokenizer.chat import Message
from weightlint.tokenizer.engine import checked_text
from weightlint.tokenizer.rendered import Failure, Prompt
from weightlint.tokenizer.templates import Template
from weightlint.wording import quoted

_MOST_SHAPES = 4096
_NO_TEMPLATE = (
    "The row is a chat, and the tokenizer has no chat template. "
    "Use the instruction-tuned model's tokenizer, or give a template with `chat_template_path` (`--chat-template`)."
)


class _Rejected(Exception):
    """The template failed. Its one argument is the Failure."""


class _Renderer:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self._dropped: dict[Hashable, list[Fault]] = {}
        self._stray_headers: dict[str, str | None] = {}

    def draft(self, content: Content) -> Draft | Refused:
        row = parsed(content)
        if isinstance(row, Unreadable):
            return Refused(Fault(Kind.MALFORMED, row.reason))
        try:
            return self._draft(forms.renamed(row, self.recipe.settings.columns))
        except forms.UnknownForm as error:
            return Refused(Fault(Kind.MALFORMED, str(error)), columns=error.args[0])
        except UsageError as error:
            return Refused(Fault(Kind.MALFORMED, str(error)))
        except _Rejected as error:
            failure: Failure = error.args[0]
            return Refused(Fault(Kind.REJECTED, failure.sentence("this row")), ran_away=failure.kind == "runaway")

    def _draft(self, row: forms.Row) -> Draft | Refused:
        lowered = forms.in_lower_case(row)
        row = lowered or row
        example = forms.example_of(row, self.recipe.settings.loss, bool(self.recipe.templates))
        if isinstance(example, IdsExample):
            draft = Draft(example.form, ids=example.ids, labels=example.labels)
        elif isinstance(example, TextExample):
            draft = self._text(example)
        elif self.recipe.templates:
            draft = self._chat(example)
        else:
            return Refused(Fault(Kind.REJECTED, _NO_TEMPLATE))
        _check_text(draft.text)
        _check_text(draft.prompt or "")
        draft.obstacle = obstacle(row, example, self.recipe) or (CAPITALS if lowered else None)
        return draft

    def _text(self, example: TextExample) -> Draft:
        eos, completion = self.recipe.eos, example.completion
        draft = Draft(example.form, prompt=example.prompt)
        if not completion.strip():
            column = "text" if example.prompt is None else "answer"
            reason = f"The {column} is empty, so the model learns only to stop. Fill it in, or remove the row."
            draft.faults.append(Fault(Kind.EMPTY_ANSWER, reason))
        if eos and not completion.endswith(eos):
            if example.rival_text is None or example.rival_text.endswith(eos):
                completion += eos
            else:
                reason = "TRL appends EOS to the unused `text` column, and not to `completion`. Remove that column."
                draft.faults.append(Fault(Kind.NO_END, reason))
        if self.recipe.settings.loss == "assistant":
            reason = (
                "The row is text, not a chat, so `assistant_only_loss` raises `ValueError`. Leave that setting off."
            )
            draft.faults.append(Fault(Kind.NO_MASK, reason))
        draft.text = (example.prompt or "") + completion
        return draft

    def _chat(self, example: ChatExample) -> Draft:
        messages = example.messages
        variables = {"add_generation_prompt": False, **self.recipe.settings.variables, **example.variables}
        template, whole = self._render(messages, variables)
        draft = Draft(example.form, whole.text, is_chat=True)
        if example.prompt_messages is not None:
            asking = variables | {"add_generation_prompt": True}
            draft.prompt = self._render(messages[: example.prompt_messages], asking)[1].text
        if self.recipe.masks_assistant:
            draft.generated = whole.generated
        draft.faults += self._dropped_content(messages, variables)
        if is_answer(messages[-1]):
            draft.faults += self._header_faults(template, variables, whole.text)
        else:
            draft.answered = _through_last_answer(messages, whole.text)
        draft.faults += chat_faults(example, template)
        return draft

    def _render(self, messages: list[Message], variables: dict[str, object]) -> tuple[Template, Prompt]:
        template, arguments = chat.prepare(self.recipe.facts, self.recipe.templates, messages, variables)
        outcome = sandbox.render_one(template.source, arguments)
        if isinstance(outcome, Failure):
            raise _Rejected(outcome)
        return template, outcome

    def _trial(self, messages: list[Message], variables: dict[str, object]) -> str | None:
        """The rendering of a chat that the user did not write, which the template is free to refuse."""
        try:
            return self._render(messages, variables)[1].text
        except _Rejected:
            return None

    def _dropped_content(self, messages: list[Message], variables: dict[str, object]) -> list[Fault]:
        shape = dropped.shape_of(messages, variables)
        if shape not in self._dropped:
            if len(self._dropped) == _MOST_SHAPES:
                self._dropped.clear()
            tagged = dropped.tagged(messages, variables)
            rendering = self._trial(tagged.messages, tagged.variables)
            self._dropped[shape] = [] if rendering is None else dropped.dropped_faults(tagged, rendering)
        return self._dropped[shape]

    def _header_faults(self, template: Template, variables: dict[str, object], text: str) -> list[Fault]:
        if variables["add_generation_prompt"]:
            return []
        if template.source not in self._stray_headers:
            rendering = self._trial(EXCHANGE, variables)
            self._stray_headers[template.source] = stray_header(rendering or "", self.recipe.facts)
        header = self._stray_headers[template.source]
        if not header or not text.endswith(header):
            return []
        reason = (
            f"The chat template writes {quoted(header)} after the last answer, although no generation prompt is asked "
            "for, so the model learns to open another answer. Put it under `{% if add_generation_prompt %}`."
        )
        return [Fault(Kind.STRAY_HEADER, reason)]


def _through_last_answer(messages: list[Message], text: str) -> str | None:
    """Empty for a chat without an answer, and None where its place cannot be told."""
    answers = [message.get("content") for message in messages if is_answer(message)]
    if not answers:
        return ""
    words = answers[-1].strip() if isinstance(answers[-1], str) else ""
    if not words or words not in text:
        return None
    return text[: text.rindex(words) + len(words)]


def _check_text(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UsageError("The row has bytes that are not UTF-8, or a lone surrogate. Save it as UTF-8.") from None
    checked_text(text)


_renderer: _Renderer | None = None


def draft_rows(recipe: Recipe, contents: list[Content]) -> list[Draft | Refused]:
    """Ends early, after a row on which the template had to be stopped."""
    global _renderer  # It remembers what its trials showed.
    if _renderer is None or _renderer.recipe != recipe:
        _renderer = _Renderer(recipe)
    drafts = []
    with sandbox.heartbeat():
        for content in contents:
            drafts.append(draft := _renderer.draft(content))
            if isinstance(draft, Refused) and draft.ran_away:
                break
    return drafts
