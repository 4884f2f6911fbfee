"""A tokenizer folder whose answers can be worked out by hand."""

import json
import shutil

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

MARKERS = ["<|pad|>", "<|bos|>", "<|eos|>", "<|turn|>", "<|end|>"]
TEMPLATE = """\
{% for message in messages %}
<|turn|>{{ message.role }}
{{ message.content }}<|end|>
{% endfor %}
{% if add_generation_prompt %}<|turn|>assistant
{% endif %}"""


def write_tokenizer(parent, name="模型 one", template=TEMPLATE, files=None, **config):
    """One token for each byte, so a text's length in tokens is its length in UTF-8."""
    folder = parent / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    words = [*MARKERS, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(models.BPE({word: number for number, word in enumerate(words)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(MARKERS)
    backend.add_tokens(["<think>"])
    backend.save(str(folder / "tokenizer.json"))
    roles = {"bos_token": "<|bos|>", "eos_token": "<|end|>", "pad_token": "<|pad|>"}
    contents = {"tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast", **roles, **config}}
    if template:
        contents["chat_template.jinja"] = template
    for file, content in (contents | (files or {})).items():
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        (folder / file).write_bytes(text.encode())
    return folder
