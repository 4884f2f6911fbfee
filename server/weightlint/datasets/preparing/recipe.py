"""How rows are to be prepared: the settings, with the template and the end token that they come to."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from weightlint.datasets.preparing import trl_release, trl_templates
from weightlint.datasets.preparing.forms import check_columns
from weightlint.datasets.settings import Settings
from weightlint.records import Finding, Severity, UsageError
from weightlint.runtime import files
from weightlint.tokenizer.engine import Engine, Facts
from weightlint.tokenizer.templates import Template, read_templates
from weightlint.wording import quoted

_GENERATION_MARK = re.compile(r"\{%[-+]?\s*generation\s*[-+]?%\}")


@dataclass(frozen=True)
class Recipe:
    """All that a worker needs to render rows."""

    settings: Settings
    #: With only those added tokens that a template may write, since a vocabulary can have many thousands.
    facts: Facts
    templates: dict[str, Template]
    eos: str | None
    #: Whether only what the template marks as generated gets loss.
    masks_assistant: bool = False
    #: TRL's own template, where it takes the tokenizer's place.
    swapped_in: Template | None = None
    #: Why there is no assistant mask, where one was asked for.
    no_marks: Finding | None = None
    #: A text that starts with this BOS is encoded without special tokens. None where every text gets them.
    own_bos: str | None = None

    def adds_special_tokens(self, text: str) -> bool:
        return not (self.own_bos and text.startswith(self.own_bos))


def recipe_for(folder: Path, engine: Engine, settings: Settings) -> Recipe:
    if settings.loss not in (None, "all", "completion", "assistant"):
        raise UsageError(f"The loss is `all`, `completion` or `assistant`, not {quoted(settings.loss)}.")
    check_columns(settings.columns)
    templates = templates_for(folder, settings.chat_template)
    swapped_in, no_marks = None, None
    if settings.loss == "assistant" and "default" in templates:
        swapped_in = trl_templates.training_template(templates["default"].source)
        no_marks = missing_marks(templates["default"])
    if swapped_in:
        templates = {"default": swapped_in}
    facts = _template_facts(engine, templates, settings.eos_token)
    masks_assistant = settings.loss == "assistant" and not no_marks
    eos = facts.template_variables.get("eos_token")
    own_bos = facts.template_variables.get("bos_token") if trl_release.keeps_own_bos() else None
    return Recipe(settings, facts, templates, eos, masks_assistant, swapped_in, no_marks, own_bos)


def templates_for(folder: Path, template_file: Path | None) -> dict[str, Template]:
    if template_file is None:
        return read_templates(folder)
    path = files.existing(template_file)
    source = files.read_bytes(path).decode(errors="replace")
    return {"default": Template(source, path)}


def missing_marks(template: Template) -> Finding | None:
    """The finding for a template from which `assistant_only_loss` can get no mask."""
    if _GENERATION_MARK.search(template.source) or trl_templates.training_template(template.source):
        return None
    severity: Severity = "error"
    outcome = "The installed TRL has no template of its own for it, so SFTTrainer raises `ValueError`."
    if not trl_templates.is_installed():
        severity = "warning"
        outcome = "TRL, which is not installed here, swaps in its own for many known templates, and else raises."
    message = (
        f"An assistant mask is asked for, and the chat template has no `{{% generation %}}` marks. {outcome} "
        "Put `{% generation %}` and `{% endgeneration %}` around the assistant's text and its end token, "
        "or split the rows into `prompt` and `completion`."
    )
    return template.place_of("assistant").finding("no-generation-marks", severity, message)


def _template_facts(engine: Engine, templates: dict[str, Template], eos_token: str | None) -> Facts:
    facts = engine.facts
    variables = dict(facts.template_variables)
    if eos_token is not None:
        if eos_token not in facts.added_by_text and eos_token not in engine.vocabulary():
            raise UsageError(f"The EOS token {quoted(eos_token)} is not in the vocabulary, so SFTTrainer raises.")
        variables["eos_token"] = eos_token
    written = "\n".join([*(template.source for template in templates.values()), *map(str, variables.values())])
    added = [token for token in facts.added if token.token.strip() and token.token in written]
    return replace(facts, added=added, template_variables=variables)
