"""A data set in words: what matters most, and which preparation was assumed."""

from collections import Counter

from weightlint.datasets import table
from weightlint.datasets.faults import Kind
from weightlint.datasets.groups import Group
from weightlint.datasets.lengths import percentile
from weightlint.datasets.scan import Scan
from weightlint.datasets.settings import TRL_MAX_LENGTH, Form, Loss
from weightlint.wording import counted, listed, quoted

_KEPT_PERCENT = 95
_MOST_CLAUSES = 3
_BY_LENGTH = (Kind.CUT_ANSWER, Kind.CUT_TEXT, Kind.NO_LOSS)
_FORM_WORDS: dict[Form, str] = {
    "text": "texts",
    "messages": "chats",
    "sharegpt": "ShareGPT chats",
    "prompt-completion": "prompts with completions",
    "alpaca": "Alpaca rows",
    "preference": "preference pairs",
    "input-ids": "ready ids",
}
_LOSS_WORDS: dict[Loss, str] = {
    "all": "every token",
    "completion": "the completion",
    "assistant": "what the template marks as the assistant's",
}


def main_form(scan: Scan) -> Form | None:
    return scan.forms.most_common(1)[0][0] if scan.forms else None


def applied_loss(scan: Scan) -> Loss:
    """That which most rows get, whatever was asked for."""
    recipe = scan.labeler.recipe
    if recipe.masks_assistant and scan.chats * 2 >= scan.forms.total():
        return "assistant"
    if recipe.settings.loss != "all" and main_form(scan) in ("prompt-completion", "alpaca", "preference"):
        return "completion"
    return "all"


def headline(scan: Scan, groups: list[Group], max_length: int | None) -> str:
    """What the length does to the rows, their other faults, and the length that would do."""
    if not scan.rows_read:
        return "There are no rows."
    if scan.unknown_columns is not None:
        return "The rows are of no known form."
    serious = [group for group in groups if group.kind.severity != "info"]
    sentences = [_faults(serious, scan.rows_read, max_length) if serious else _all_whole(scan, max_length)]
    if scan.labeler.recipe.no_marks:
        sentences.insert(0, "The template gives no assistant mask.")
    if max_length is None:
        sentences += _at_default_length(scan)
    sentences += _lengths_that_would_do(scan, max_length or TRL_MAX_LENGTH)
    return " ".join(sentences)


def _lengths_that_would_do(scan: Scan, max_length: int) -> list[str]:
    enough = percentile(scan.table.answer_ends, _KEPT_PERCENT)
    longest = max(scan.table.answer_ends, default=0)
    sentences = []
    if enough > max_length:
        sentences.append(f"{enough:,} would keep {_KEPT_PERCENT}% whole.")
    if longest > max(enough, max_length):
        sentences.append(f"{longest:,} would keep all whole.")
    return sentences


def _faults(groups: list[Group], rows: int, max_length: int | None) -> str:
    by_length = [group for kind in _BY_LENGTH for group in groups if group.kind == kind]
    ordered = by_length + [group for group in groups if group not in by_length]
    clauses: list[str] = []
    for group in ordered[:_MOST_CLAUSES]:
        subject = f"{group.count:,}" if clauses else f"{group.count:,} of {counted(rows, 'row')}"
        if rows == 1:
            subject = "it" if clauses else "The only row"
        clause = f"{subject} {group.kind.said_of(group.count)}"
        if max_length and not clauses and by_length:
            clause += f" at {counted(max_length, 'token')}"
        clauses.append(clause)
    if more := len(ordered) - len(clauses):
        clauses.append(f"{counted(more, 'more fault')} {'follows' if more == 1 else 'follow'}")
    return "; ".join(clauses) + "."


def _all_whole(scan: Scan, max_length: int | None) -> str:
    rows = counted(scan.rows_read, "row")
    if scan.labeler.recipe.no_marks:
        return f"There is no other fault in {rows}."
    return (
        f"No fault in {rows}, and no answer is cut at {counted(max_length, 'token')}."
        if max_length
        else f"No fault in {rows}."
    )


def _at_default_length(scan: Scan) -> list[str]:
    cut = sum(scan.table.count(table.cut_short(TRL_MAX_LENGTH, is_text)) for is_text in (False, True))
    dropped = scan.table.count(table.without_loss(TRL_MAX_LENGTH)) - scan.table.count(table.without_loss(None))
    outcomes = []
    if cut:
        outcomes.append(f"cut {counted(cut, 'row')} short")
    if dropped:
        outcomes.append(f"drop {counted(dropped, 'row')}")
    if not outcomes:
        return []
    return [f"At its default `max_length` of {TRL_MAX_LENGTH:,}, TRL would {listed(outcomes)}."]


def assumptions(scan: Scan, max_length: int | None) -> list[str]:
    form = main_form(scan)
    if form is None:
        return []
    recipe, loss = scan.labeler.recipe, applied_loss(scan)
    loss_words = "the tokens that the rows' labels and masks leave" if form == "input-ids" else _LOSS_WORDS[loss]
    length_words = f"cut after {counted(max_length, 'token')}" if max_length else "not cut"
    sentences = [f"Prepared as TRL's SFTTrainer would: {_FORM_WORDS[form]}, {length_words}, with loss on {loss_words}."]
    if recipe.swapped_in and scan.chats:
        name = quoted(recipe.swapped_in.path.name)
        sentences.append(
            f"For the assistant mask, the installed TRL swaps in its own template, {name}. It is used here too."
        )
    if recipe.no_marks and scan.chats:
        sentences.append("There is no assistant mask to apply, so the figures are those without `assistant_only_loss`.")
    if recipe.settings.loss == "completion" and loss == "all" and form != "input-ids":
        sentences.append("These rows have no completion, so `completion_only_loss` changes nothing.")
    if len(scan.forms) > 1:
        sentences.append(f"The rows mix {_mixture(scan.forms)}. SFTTrainer needs one form for all.")
    sentences += scan.obstacles
    if len(scan.files) > 1:
        names = listed(quoted(file.path.relative_to(scan.path).as_posix()) for file in scan.files)
        sentences.append(f"The rows are those of {counted(len(scan.files), 'file')}: {names}.")
    return sentences


def _mixture(forms: Counter[Form]) -> str:
    return listed((f"{_FORM_WORDS[form]} ({rows:,})" for form, rows in forms.most_common()), limit=len(forms))
