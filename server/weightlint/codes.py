"""Every finding code. Give a new one an example in `examples/findings.toml`, and run `scripts/generate_codes.py`."""

from functools import cache
from pathlib import Path
from typing import NamedTuple


class Code(NamedTuple):
    severity: str
    meaning: str
    remedy: str


# fmt: off
GROUPS: dict[str, dict[str, Code]] = {
    "Weight files": {
        "lfs-pointer": Code(
            "error",
            "The file is the small text pointer that Git leaves when a repository is cloned without Git LFS.",
            "Run `git lfs pull`, or download the file from the Hub."),
        "empty-file": Code(
            "error",
            "The file has no bytes: a download or a save never began to write.",
            "Download or save it again, and check the free disk space."),
        "truncated": Code(
            "error",
            "The file ends before its index says that it should. What is left of its tree is still shown.",
            "Wait if it is still being written. Otherwise download or save it again."),
        "corrupt": Code(
            "error; warning for the config beside a sound adapter file; info for a notebook",
            "The file contradicts itself or does not parse, and its own loader would refuse it.",
            "Get a fresh copy. For a JSON file, fix the place that the message names."),
        "not-a-model": Code(
            "error",
            "The content is no weight format: often a server's error page, saved under the model's name.",
            "Download it again, logged in if the model is gated."),
        "unsupported-format": Code(
            "error; warning where only some tensors are of such a kind",
            "The file is sound, but it or some of its tensors are of a kind that weightlint does not read.",
            "Convert it with the library that wrote it. The message names what was left unread."),
        "wrong-extension": Code(
            "warning",
            "The content is one format and the name says another, so tools that go by the name will fail.",
            "Rename the file."),
        "missing-shard": Code(
            "error",
            "A shard index names a file that is not beside it.",
            "Download the missing shard."),
        "one-rank": Code(
            "info",
            "The file is one rank's part of a distributed checkpoint.",
            "Name the folder that has every rank's file, to get the whole tensors."),
        "limit-exceeded": Code(
            "error",
            "The input is past a limit of size, nesting or time that real models stay far below.",
            "Treat the file as damaged. The manual states each limit."),
        "unsafe-pickle": Code(
            "error",
            "Unpickling the file would call something that can run code or touch the system. weightlint ran nothing.",
            "Do not load it with `weights_only=False`. `weightlint convert` takes out its tensors without running it."),
        "weights-only-fails": Code(
            "info on the file; error at a load that would fail",
            "`torch.load` refuses the file under `weights_only=True`, the default from torch 2.6.",
            "Allow the named globals with `torch.serialization.safe_globals`, or convert the file to safetensors."),
        "non-finite": Code(
            "error for a NaN; warning for an infinity, which masks use on purpose",
            "Tensors hold NaN or infinity. `check` samples the values; `check --values` and `stats` read them all.",
            "Go back to the last finite checkpoint, and look at the learning rate and at float16 overflow."),
        "unreadable": Code(
            "error",
            "The system refused to read the file.",
            "Check its permissions, and that its disk is mounted."),
    },
    "Model folders": {
        "config-mismatch": Code(
            "error; warning for a token id out of range, and for a tie that would overwrite another head",
            "The config, or a GGUF's metadata, disagrees with the tensors: in depth, sizes, tying or quantization.",
            "Use the config that was saved with the weights. The quick fix sets a value that the tensors prove."),
        "unmerged-adapter": Code(
            "error",
            "A whole model was saved with peft's layers in its keys, so `from_pretrained` leaves those layers random.",
            "Call `merge_and_unload()`, and save the model that it returns."),
        "ungathered-shards": Code(
            "error",
            "The folder holds empty, flat or one rank's pieces where whole tensors belong.",
            "Gather the weights before saving, or join the run's own checkpoint with `weightlint convert`."),
        "stale-index": Code(
            "error; warning where `from_pretrained` takes a single file before the index",
            "The shard index is from another save than the weights beside it.",
            "Use the index that was saved with the shards, or save the model again into an empty folder."),
        "shadowed-weights": Code(
            "warning",
            "The folder has two sets of weights that differ, or a leftover adapter, and the library picks in silence.",
            "Delete or move the files that are out of date."),
        "missing-pretokenizer": Code(
            "warning",
            "A GGUF with a BPE vocabulary has no `tokenizer.ggml.pre`, so llama.cpp may give other ids than the model was trained on.",
            "Convert the model again with a current llama.cpp."),
        "untrained-tokens": Code(
            "warning",
            "Tokens that the chat template writes have blank or identical rows in the embedding or the head.",
            "Train those rows too, or use a template with tokens that the model knows."),
    },
    "Adapters": {
        "empty-adapter": Code(
            "error",
            "The adapter has no tensors, or only empty ones, as when it is saved under ZeRO-3 without gathering.",
            "Gather the parameters before saving."),
        "untrained-adapter": Code(
            "warning",
            "Every module still has its initial values, so the adapter changes nothing.",
            "Check that the saved model is the trained one, and that its adapter parameters were in the optimizer."),
        "unpaired-matrix": Code(
            "error",
            "A module has one factor of its update without the other.",
            "Redo the filtering or conversion that lost the keys."),
        "adapter-config-mismatch": Code(
            "error",
            "The ranks in the weights are not those that `adapter_config.json` gives, or it has text for a number.",
            "Use the config that was saved with these weights, or remove the quotes."),
    },
    "Tokenizers": {
        "no-tokenizer": Code(
            "error",
            "The folder has no vocabulary file. transformers 5 may load it all the same, and encode every text as nothing.",
            "Copy all of the tokenizer's files, or call `tokenizer.save_pretrained` on the folder."),
        "needs-remote-code": Code(
            "warning; error for `tokenize`",
            "Only the folder's own Python code can load this tokenizer, and weightlint never runs that.",
            "Read the code before you load it with `trust_remote_code=True`."),
        "template-error": Code(
            "error; warning for a byte order mark; info for a template that is made for other messages than plain ones",
            "The chat template does not compile, fails on an ordinary chat, never ends, or starts every prompt with U+FEFF.",
            "Fix the template at the line shown."),
        "double-bos": Code(
            "warning; info where only `add_special_tokens=True` causes it",
            "A chat prompt, or a row of a data set, starts with the BOS token twice.",
            "Write BOS once in the template, and encode a rendered prompt with `add_special_tokens=False`."),
        "split-special-token": Code(
            "warning; info for a role marker",
            "A marker that the template writes becomes several tokens, so the model has no single id for it.",
            "Add it as a special token and resize the embedding, or use the template that belongs to this vocabulary."),
        "vocab-exceeds-embedding": Code(
            "error; info where only unused special tokens do",
            "The tokenizer has ids past the last row of the model's embedding.",
            "Call `model.resize_token_embeddings(len(tokenizer))` and save the model again."),
        "eos-mismatch": Code(
            "warning; info where EOS stops generation but the end of a turn does not",
            "`generate()` does not stop at the token that ends the assistant's answer.",
            "Add its id to `eos_token_id` in `generation_config.json`."),
        "pad-is-eos": Code(
            "info",
            "Padding and EOS share an id. A collator that masks labels by the pad id then hides every EOS from the loss.",
            "For such training, choose another pad token or mask by the attention mask."),
        "class-overrides-file": Code(
            "info",
            "The tokenizer's class builds its own rules, and encodes some text otherwise than `tokenizer.json` does.",
            "To follow the file, as transformers 4 did, load it with `PreTrainedTokenizerFast`."),
        "template-ignored": Code(
            "info",
            "Only processors read `chat_template.json`, so the tokenizer has no chat template.",
            "Save the template as `chat_template.jinja`."),
    },
    "Training data": {
        "malformed-row": Code(
            "error; warning for an unknown role, an empty answer or no answer",
            "A row cannot be read, is of no known form, or teaches no sound answer.",
            "Fix or remove the row. For columns of other names, say which to use with `--column`."),
        "no-loss-tokens": Code(
            "error",
            "Rows are left with no label, most often because the prompt fills `max_length`. TRL drops them in silence.",
            "Raise `max_length`, or shorten the prompts."),
        "truncated-answer": Code(
            "warning",
            "`max_length` cuts an answer or its end token, so the model does not learn to stop there.",
            "Raise `max_length` to what the longest row needs, or shorten or remove the rows."),
        "dropped-content": Code(
            "warning; info for tool definitions",
            "The chat template leaves out a message, a tool call or the last answer's reasoning.",
            "Use a template that writes such content, or roles that this one knows."),
        "prefix-not-preserved": Code(
            "warning",
            "The prompt's tokens are not the start of the whole row's, so training sees another prompt than generation will.",
            "Move a trailing space to the completion, or start each answer as the generation prompt does."),
        "no-generation-marks": Code(
            "error; warning where TRL is not installed",
            "An assistant mask is asked for, and neither the chat template nor one of TRL's own gives one.",
            "Put `{% generation %}` and `{% endgeneration %}` around the assistant's text and its end token."),
        "generation-prompt-ignored": Code(
            "warning",
            "Rows end in an assistant's header, which the template writes although nobody asked for it.",
            "Put the header under `{% if add_generation_prompt %}`."),
        "untrained-end-token": Code(
            "warning",
            "The token that ends an answer gets no loss or is never appended, so the model does not learn to stop.",
            "Move it inside the generation marks. Remove a `text` column that stands beside `prompt` and `completion`."),
    },
    "Code and configs": {
        "missing-file": Code(
            "warning; error where the path is anchored at `__file__` or bound by a comment; info in a clone with no weights",
            "The path that reaches a load is under no root of the project, or a model's folder lacks its config or a component.",
            "Correct the path, or copy the file. The quick fix offers the nearest file."),
        "wrong-loader": Code(
            "error",
            "The file is not in the format that this call reads.",
            "Use the loader that the message names."),
        "unknown-key": Code(
            "error; warning where the path is a guess",
            "The checkpoint has no such key.",
            "Use one of the keys that it has. The quick fix offers the nearest."),
        "not-a-module": Code(
            "error; warning where the path is a guess",
            "The file holds a dict of weights, and the code calls a model's method on it, such as `eval` or `to`.",
            "Build the model, and pass the dict to its `load_state_dict`. There is no quick fix: the file does not say which model."),
        "wrapped-state-dict": Code(
            "error; warning where the path is a guess; info for the target of `fit`",
            "`load_state_dict` gets a whole training checkpoint, whose weights are one level down.",
            "Pass the inner entry."),
        "key-mismatch": Code(
            "error where the load raises or loads nothing; warning or info where it loads a part",
            "The file's keys are not the model's. `strict=False` and `from_pretrained` leave such parameters random.",
            "Strip or rename the prefix that the message names. `weightlint fit` shows every key."),
        "shape-mismatch": Code(
            "error; warning where the path is a guess",
            "A tensor has the model's name and another shape, which raises even with `strict=False`.",
            "Build the model at the file's size, or leave those keys out."),
        "unknown-target-module": Code(
            "error where nothing matches; warning where one entry does not",
            "An entry of `target_modules` names no module of the base model. peft skips it in silence if another matches.",
            "Use one of the module names that the message lists."),
        "hard-coded-device": Code(
            "warning; info for GPU storages loaded with no `map_location`",
            "The load always puts tensors on a CUDA device, so it fails on a machine without one.",
            'Load to `"cpu"` and move the model afterwards.'),
    },
    "Runs": {
        "weights-not-loaded": Code(
            "error; info for a file that no model has yet taken",
            "A file was read for a model, but few or none of its parameters hold the file's values when it is used.",
            "Fix the key, the filter or the order of steps that the message names."),
        "optimizer-mismatch": Code(
            "error; warning where the program catches torch's error and starts afresh",
            "The saved optimizer covers other parameters than the one that it is loaded into.",
            "Build the optimizer from the same parameters, in the same order and groups, as when it was saved."),
        "run-failed": Code(
            "error",
            "The command of a dry run failed before it used a model, so its loads were not all examined.",
            "Fix the error that the message gives. If the script needs its data set first, point it at a small one."),
        "not-watched": Code(
            "warning; error where a dry run examined nothing",
            "The watcher met an error of its own and stepped aside, or never started. Later loads were not examined.",
            "Keep `PYTHONPATH` in the command's environment, and start Python without `-I`, `-E` or `-S`."),
    },
    "Fit and convert": {
        "unused-rule": Code(
            "warning",
            "A rule matches no key.",
            "Check its spelling and its place: each rule sees the keys as the one before it left them."),
        "unloadable-value": Code(
            "error",
            "A key has the right name and shape, but torch cannot copy its value: a numpy array or a `meta` tensor, for example.",
            "Convert the value as the message says, or save the checkpoint again with ordinary tensors."),
        "no-model": Code(
            "info; error where there are no weights either",
            "The target's model could not be built from its config, so the headers of its weights stood in for it.",
            "Install torch and a transformers that knows the model, for ties and renamed keys to be judged too."),
        "sizes-unchecked": Code(
            "info",
            "The adapter is of one of peft's rarer methods, so `fit` could not compare its sizes with the base's.",
            "Load it on the base that its config names."),
        "values-left-out": Code(
            "info",
            "The source has entries that are not tensors, such as `epoch`, and safetensors cannot hold them.",
            "Keep the source if you need them."),
        "adjusted": Code(
            "info",
            "`convert` changed more than names, so that the file acts as its source does: a GGUF's layout, or a scale.",
            "Nothing needs fixing."),
        "assumed": Code(
            "warning",
            "A converted adapter rests on something that its files do not say: its scale, its base model or its loader.",
            "Put `adapter_config.json` beside the file, or name the base with `--base`."),
    },
}
# fmt: on

CODES = {name: code for group in GROUPS.values() for name, code in group.items()}


@cache
def link(code: str, by_line: bool = False) -> str:
    """The code's entry in the installed page, which works offline. VS Code follows only a line number."""
    package = Path(__file__).resolve().parent
    page = package / "findings.md"  # In a wheel. A checkout and the extension have a docs folder.
    if not page.exists():
        page = package.parents[1] / "docs" / "findings.md"
    if not by_line or not page.exists():
        return f"{page.as_uri()}#{code}"
    text_above, _, _ = page.read_text(encoding="utf-8").partition(f"### {code}\n")
    line = text_above.count("\n") + 1
    return f"{page.as_uri()}#L{line}"
