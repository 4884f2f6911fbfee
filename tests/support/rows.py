"""Rows of training data, and files of them."""

import json

MARKED = """\
{% for message in messages %}
<|turn|>{{ message.role }}
{% if message.role == 'assistant' %}
{% generation %}{{ message.content }}<|end|>{% endgeneration %}

{% else %}
{{ message.content }}<|end|>
{% endif %}
{% endfor %}
{% if add_generation_prompt %}<|turn|>assistant
{% endif %}"""


def message(role, content, **more):
    return {"role": role, "content": content, **more}


def exchange(question="Hi", answer="Yes"):
    return [message("user", question), message("assistant", answer)]


def chat_tokens(messages):
    """Under the byte tokenizer: a marker, the role and a line end, the content, a marker and a line end."""
    return sum(1 + len(each["role"]) + 1 + len(each["content"].encode()) + 2 for each in messages)


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def write_rows(path, rows):
    path.write_bytes(json_lines(rows).encode())
    return path
