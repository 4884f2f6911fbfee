"""Every row's ids and labels against those of the real SFTTrainer, on seeded rows."""

import json
import random
import shutil
from pathlib import Path

import datasets
import pytest
import transformers
import trl

from support.byte_tokenizer import write_tokenizer
from support.inputs import published, shared
from support.rows import MARKED, message, write_rows
from weightlint import tokenize

ROWS = 12
WORDS = [
    "the",
    " mill",
    "runs",
    " ",
    "\n",
    "\n\n",
    "绿色",
    "🌿",
    "é",
    "12345",
    ".",
    '"',
    "<think>",
    "</think>",
    "<|im_end|>",
]
TOOLS = [{"type": "function", "function": {"name": "forecast", "description": "Météo <now>"}}]


def words(draw):
    return "".join(draw.choices(WORDS, k=draw.randint(1, 14)))


def chat(draw):
    messages = [message("system", words(draw))] if draw.random() < 0.3 else []
    for _ in range(draw.randint(1, 3)):
        messages += [message("user", words(draw)), message("assistant", words(draw))]
    return messages


def chat_with_tools(draw):
    call = {"type": "function", "function": {"name": "forecast", "arguments": {draw.choice("ab"): words(draw)}}}
    used = [message("user", words(draw)), message("assistant", "", tool_calls=[call]), message("tool", words(draw))]
    return {
        "messages": [*used, message("assistant", words(draw))],
        "tools": json.dumps(draw.choice([TOOLS, []])),
        "chat_template_kwargs": {"enable_thinking": draw.random() < 0.5},
    }


def split_chat(draw):
    messages = chat(draw)
    return {"prompt": messages[:-1], "completion": messages[-1:]}


def ready_ids(draw):
    length = draw.randint(2, 40)
    return {
        "input_ids": draw.choices(range(5, 250), k=length),
        "completion_mask": draw.choices((0, 1), k=length),
        "assistant_masks": draw.choices((0, 1, 1), k=length),
    }


FORMS = {
    "text": lambda draw: {"text": words(draw)},
    "text with bos": lambda draw: {"text": draw.choice(["<s>", ""]) + words(draw)},
    "pair with bos": lambda draw: {"prompt": draw.choice(["<s>", ""]) + words(draw), "completion": words(draw)},
    "body": lambda draw: {"body": words(draw)},
    "pair": lambda draw: {"prompt": words(draw), "completion": words(draw)},
    "pair beside text": lambda draw: {"prompt": words(draw), "completion": words(draw), "text": words(draw)},
    "chat": lambda draw: {"messages": chat(draw)},
    "tools": chat_with_tools,
    "split chat": split_chat,
    "sharegpt": lambda draw: {"conversations": [{"from": m["role"], "value": m["content"]} for m in chat(draw)]},
    "ids": ready_ids,
}
CONFIGS = {
    None: {},
    "all": {"completion_only_loss": False},
    "completion": {"completion_only_loss": True},
    "assistant": {"assistant_only_loss": True},
}
QWEN3 = Path(trl.__file__).with_name("chat_templates") / "qwen3.jinja"


@pytest.fixture(scope="module")
def tokenizers(tmp_path_factory):
    marked = write_tokenizer(tmp_path_factory.mktemp("tokenizers"), template=MARKED)
    return {
        "marked": lambda: marked,
        "minimind": lambda: shared("tokenizers/minimind"),
        "smol": lambda: published("HuggingFaceTB/SmolLM2-135M-Instruct"),
        "roberta": lambda: published("FacebookAI/roberta-base"),
    }


def trained_rows(folder, path, scratch, **settings):
    """By each row's number, what the collator hands the model."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    sizes = {"hidden_size": 2, "intermediate_size": 2, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tokenizer), **sizes))
    read = datasets.Dataset.from_parquet if path.suffix == ".parquet" else datasets.Dataset.from_json
    rows = read(str(path), cache_dir=str(scratch)).add_column("number", list(range(1, ROWS + 1)))
    config = trl.SFTConfig(str(scratch), use_cpu=True, bf16=False, report_to=[], pad_to_multiple_of=None, **settings)
    trainer = trl.SFTTrainer(model, config, train_dataset=rows, processing_class=tokenizer)
    batches = {row["number"]: trainer.data_collator([row]) for row in trainer.train_dataset}
    return {number: (batch["input_ids"][0].tolist(), batch["labels"][0].tolist()) for number, batch in batches.items()}


@pytest.mark.parametrize(
    ("tokenizer", "form", "loss", "max_length", "more"),
    [
        ("roberta", "text", None, 16, {}),
        ("roberta", "pair", None, None, {}),
        ("roberta", "text with bos", None, None, {}),
        ("roberta", "pair with bos", None, None, {}),
        ("minimind", "pair", None, 20, {}),
        ("minimind", "pair beside text", "all", None, {}),
        ("minimind", "body", None, None, {"eos_token": "<|im_start|>"}),
        ("minimind", "tools", None, None, {}),
        ("minimind", "sharegpt", "completion", 60, {}),
        ("minimind", "split chat", None, 60, {}),
        ("minimind", "tools", "assistant", None, {"chat_template": QWEN3}),
        ("minimind", "tools", "assistant", None, {"chat_template": QWEN3, "parquet": True}),
        ("smol", "chat", "assistant", 70, {}),
        ("marked", "chat", "assistant", 60, {}),
        ("marked", "split chat", "assistant", 120, {}),
        ("marked", "ids", None, 8, {}),
        ("marked", "ids", "completion", 3, {}),
    ],
)
def test_ids_and_labels_are_the_trainers(tokenizers, tmp_path, tokenizer, form, loss, max_length, more):
    folder, draw = tokenizers[tokenizer](), random.Random(f"{tokenizer} {form} {loss}")
    path = write_rows(tmp_path / "rows.jsonl", [FORMS[form](draw) for _ in range(ROWS)])
    if more.get("parquet"):
        loaded = datasets.Dataset.from_json(str(path), cache_dir=str(tmp_path))
        loaded.to_parquet(path := tmp_path / "rows.parquet")
    column, template, eos = "body" if form == "body" else "text", more.get("chat_template"), more.get("eos_token")
    config = {"dataset_text_field": column, "chat_template_path": template and str(template), "eos_token": eos}
    trained = trained_rows(folder, path, tmp_path, max_length=max_length, **config, **CONFIGS[loss])

    columns = {"text": column} if form == "body" else None
    settings = {"loss": loss, "max_length": max_length, "columns": columns, "chat_template": template, "eos_token": eos}
    results = {number: tokenize(folder, dataset=path, row=number, **settings) for number in range(1, ROWS + 1)}
    ours = {number: (result.dataset.row.ids, result.dataset.row.labels) for number, result in results.items()}
    assert trained and {number: row for number, row in ours.items() if set(row[1]) != {-100}} == trained
    assert results[1].dataset.loss_tokens == sum(label != -100 for _, labels in trained.values() for label in labels)
    dropped = [finding.rows for finding in results[1].findings if finding.code == "no-loss-tokens"]
    assert sum(dropped) == ROWS - len(trained)


@pytest.mark.parametrize(("release", "adds_bos"), [("0.29.1", True), ("1.20.0", True), ("1.21.0.dev0", False)])
def test_a_text_with_its_own_bos_follows_the_installed_release(tokenizers, tmp_path, monkeypatch, release, adds_bos):
    (tmp_path / f"trl-{release}.dist-info").mkdir()
    (tmp_path / f"trl-{release}.dist-info" / "METADATA").write_text(f"Name: trl\nVersion: {release}\n")
    monkeypatch.syspath_prepend(tmp_path)
    folder = shutil.copytree(tokenizers["roberta"](), tmp_path / "tokenizer")
    path = write_rows(tmp_path / "rows.jsonl", [{"text": "<s>the mill"}])

    result = tokenize(folder, dataset=path, row=1)

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    assert result.dataset.row.ids == tokenizer("<s>the mill</s>", add_special_tokens=adds_bos)["input_ids"]
    assert ("double-bos" in [finding.code for finding in result.findings]) == adds_bos
