"""Sound rows that SFTTrainer would not take as they are, and what was assumed of them."""

from weightlint.datasets.preparing.forms import ChatExample, Example, Row, TextExample
from weightlint.datasets.preparing.recipe import Recipe

CAPITALS = "SFTTrainer knows these columns only by names in lower case. Rename them."
_ALPACA = (
    "SFTTrainer needs a `formatting_func` for Alpaca rows. Here `instruction` and `input` are the prompt, "
    "and `output` is the completion."
)
_PREFERENCE = "Preference pairs are for trainers such as DPOTrainer. Only the `chosen` side of each is measured."


def obstacle(row: Row, example: Example, recipe: Recipe) -> str | None:
    if example.form == "alpaca":
        return _ALPACA
    if example.form == "preference":
        return _PREFERENCE
    if example.form == "input-ids":
        if recipe.settings.loss == "assistant" and "messages" not in row:
            return "SFTTrainer refuses `assistant_only_loss` for ready ids. It applies `assistant_masks` without it."
        return None
    if "prompt" in row and example.form != "prompt-completion":
        return "SFTTrainer raises `KeyError` for a `prompt` column without `completion`. Remove that column."
    if isinstance(example, TextExample) and not recipe.eos:
        return "The tokenizer has no EOS, so SFTTrainer raises for texts. They are counted as `tokenizer(text)` is."
    if isinstance(example, ChatExample):
        return _chat_obstacle(row, example, recipe)
    return None


def _chat_obstacle(row: Row, example: ChatExample, recipe: Recipe) -> str | None:
    if example.form == "prompt-completion":
        return None
    column = "messages" if example.form == "messages" else "conversations"
    if isinstance(row[column], str):
        return f"`{column}` is JSON text, which SFTTrainer does not read. Parse it with `json.loads` first."
    has_sharegpt_keys = "from" in row[column][0]
    if column == "messages" and has_sharegpt_keys:
        return "SFTTrainer reads `from` and `value` only under `conversations`. Rename the column."
    if column == "conversations" and not has_sharegpt_keys:
        return "SFTTrainer reads `role` and `content` only under `messages`. Rename the column."
    if column == "conversations" and recipe.settings.loss == "assistant":
        return "SFTTrainer refuses `assistant_only_loss` for ShareGPT rows. Convert them to `messages` first."
    return None
