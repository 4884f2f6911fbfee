import json
import os
import shutil
from urllib.parse import unquote

import numpy as np
import pytest
from markdown_it import MarkdownIt
from safetensors import safe_open
from safetensors.numpy import save_file

from support.inputs import shared
from support.server import Client

ADAPTER = "adapter/adapter_‸model.safetensors"
AWKWARD = "my runs/风格 ‸v2.SafeTensors"


def rendered(markdown):
    """The kinds of inline markup, and the text, that a reader sees."""
    tokens = [child for block in MarkdownIt().parse(markdown) for child in block.children or ()]
    return {token.type for token in tokens}, "".join(token.content for token in tokens)


def test_an_adapter_shows_its_rank_and_counts(client, workspace):
    with safe_open(workspace / "adapter" / "adapter_model.safetensors", "np") as file:
        shapes = [file.get_slice(name).get_shape() for name in file.keys()]  # noqa: SIM118
    card = client.hover("a.py", f'path = "{ADAPTER}"')
    assert "LoRA adapter" in card and f"rank {min(shapes[0])}" in card
    assert (
        f"{len(shapes)} tensors" in card and f"{sum(rows * columns for rows, columns in shapes):,} parameters" in card
    )


def test_a_training_checkpoint_shows_its_keys(client):
    card = client.hover("a.py", 'torch.load("checkpoints/epoch-‸1.pt")')
    assert all(f"`{key}`" in card for key in ("epoch", "model", "optimizer"))


@pytest.mark.parametrize("name", ["", "/tokenizer.json", "/tokenizer_config.json"])
def test_a_tokenizer_shows_its_vocabulary_and_special_tokens(client, name):
    folder = shared("tokenizers/minimind")
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))["tokenize"][0]["document"]
    card = client.hover("a.py", f'load("‸{folder.as_posix()}{name}")')
    assert f"{expected['length']:,} tokens" in card
    assert "EOS `{token}` {id}".format(**expected["special_tokens"]["eos"]) in card


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", f"def broken(:\r\n\f\u2028x = ['🙂🙂', r'{AWKWARD}'"),
        ("a.py", f'load("{ADAPTER}'),
        ("a.py", f'load("""./{AWKWARD}""")  # it\'s fine'),
        ("a.py", f"# weightlint: path={ADAPTER}"),
        ("a.py", f'os.system("python run.py --lora={ADAPTER} --fast")'),
        ("a.py", 'PeftModel.from_pretrained(base, "ada‸pter")'),
        ("deep/er/a.py", f'"{ADAPTER}"'),
        ("my runs/a.py", '"风格 ‸v2.SafeTensors"'),
        ("a.yaml", f"lora: {AWKWARD}  # the best"),
        ("a.yaml", f"\ufeffloras:\r\n  - {AWKWARD}\r\n"),
        ("a.yaml", f"- path: &best {AWKWARD}"),
        ("a.yaml", f"loras: [other, {AWKWARD}]"),
        ("a.yaml", f"lora: {{path: {AWKWARD}, scale: 1}}"),
        ("a.yaml", "lora: ada‸pter"),
        ("a.json", '{"lora": "my runs\\/\\u98ce\\u683c ‸v2.SafeTensors",'),
        ("a.json", f'{{"args": ["${{workspaceFolder}}/{ADAPTER}"]}}'),
        ("a.toml", f"[train]\nlora = '{AWKWARD}'"),
        ("a.md", f"It's in `{AWKWARD}`, isn't it?"),
        ("a.md", f"Download **{ADAPTER}**."),
        ("a.md", f"See {ADAPTER}."),
        ("a.md", "[the adapter](my%20runs/风格%20‸v2.SafeTensors)"),
        ("a.sh", f"python run.py --lora={ADAPTER} \\"),
        ("a.sh", "python run.py --lora ada‸pter"),
        ("a.sh", "cp my\\ runs/风格\\ ‸v2.SafeTensors out"),
        ("a.sh", f'LORA="$PWD/{AWKWARD}"'),
    ],
)
def test_a_path_is_found_however_it_is_written(client, name, text):
    assert "rank 8" in client.hover(name, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'print("hel‸lo")'),
        ("a.py", 'open("train‸.py")'),
        ("a.py", 'os.listdir("check‸points")'),
        ("a.py", 'name.split("‸.")'),
        ("a.py", 'name.endswith(".safe‸tensors")'),
        ("a.py", 'glob("runs/*.p‸t")'),
        ("a.py", 'f"epoch-{n}.p‸t"'),
        ("a.py", 'get("https://example.com/model.p‸t")'),
        ("a.py", 'print("Could not find the mod‸el in best.pt")'),
        ("a.py", "token‸izer = args.ckpt"),
        ("a.py", "tokenizer = args.ck‸pt"),
        ("a.py", 'batch["token‸izer"]'),
        ("a.py", 'x = "\0‸"'),
        ("a.json", '{"ada‸pter": 1}'),
        ("a.yaml", "ada‸pter: 1"),
        ("a.md", "Train an ada‸pter first."),
    ],
)
def test_other_text_gets_no_hover(client, name, text):
    assert client.hover(name, text) is None


def test_the_range_counts_in_the_clients_units(workspace):
    path = ADAPTER.replace("‸", "")
    with Client(workspace, capabilities={"general": {"positionEncodings": ["utf-8"]}}) as client:
        document = {"uri": client.open("a.py", f'"🙂🙂🙂", "{path}"')}
        found = client.request(
            "textDocument/hover", {"textDocument": document, "position": {"line": 0, "character": 18}}
        )
    assert [found["range"][end]["character"] for end in ("start", "end")] == [17, 17 + len(path)]
    assert "command:" not in found["contents"]["value"]


def test_a_changed_file_is_read_again(client, workspace):
    path = workspace / "live.safetensors"
    save_file({"a": np.zeros(4, np.float32)}, path)
    assert "fp32" in client.hover("a.py", '"live‸.safetensors"')
    before = path.stat()
    save_file({"a": np.zeros(4, np.int32)}, path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "int32" in client.hover("a.py", '"live‸.safetensors"')
    path.unlink()
    assert "does not exist" in client.hover("a.py", '"live‸.safetensors"')


@pytest.mark.parametrize(("keep", "word"), [(0, "empty"), (2000, "cut"), (-100, "100 bytes")])
def test_a_broken_file_says_why(client, workspace, keep, word):
    (workspace / "bad.safetensors").write_bytes((workspace / ADAPTER.replace("‸", "")).read_bytes()[:keep])
    card = client.hover("a.py", '"bad‸.safetensors"')
    assert "**Error:**" in card and word in card


def test_hostile_names_stay_text(client, workspace):
    import torch

    keys = ["[x](command:evil)", "<img src=x>", "``a`", "__b__", "c\n# d"]
    torch.save(dict.fromkeys(keys, 1) | {"epoch": "![i](u) <b>", "w": {"a": torch.ones(1)}}, workspace / "[a](b)`.pt")
    folder = shutil.copytree(workspace / "base", workspace / "hostile")
    (folder / "config.json").write_text(json.dumps({"architectures": [keys[0]], "model_type": keys[1]}))
    for name, shown in (("[a](b)`.pt", keys[:4]), ("hostile", keys[:1])):
        card = client.hover("a.py", f'"‸{name}"').rpartition("\n\n")[0]  # Less our own links.
        kinds, text = rendered(card)
        assert kinds <= {"text", "code_inline", "strong_open", "strong_close", "hardbreak"}
        assert all(key in text for key in shown)


def test_links_cover_the_paths_of_models_only(client, workspace):
    uri = client.open(
        "links.yaml", "lora: my runs/风格 v2.SafeTensors\ntokenizer: tokenizer\ndata: data.jsonl\nx: no.pt"
    )
    file, folder = client.request("textDocument/documentLink", {"textDocument": {"uri": uri}})
    assert file["target"] == (workspace / "my runs" / "风格 v2.SafeTensors").as_uri()
    assert [file["range"][end]["character"] for end in ("start", "end")] == [6, 31]
    command, _, query = folder["target"].partition("?")
    assert command == "command:weightlint.openTokenizer"
    assert json.loads(unquote(query)) == [(workspace / "tokenizer").as_uri()]


def test_a_hub_id_in_the_cache_is_its_snapshot(workspace, tmp_path):
    home = tmp_path / "models--acme--tiny"
    shutil.copytree(workspace / "tokenizer", home / "snapshots" / "ab12")
    (home / "refs").mkdir()
    (home / "refs" / "main").write_text("ab12")
    with Client(workspace, env={**os.environ, "HF_HUB_CACHE": str(tmp_path)}) as client:
        assert "**Tokenizer**" in client.hover("a.py", 'load("acme/‸tiny")')
        assert client.hover("a.py", 'load("acme/‸other")') is None


def test_each_root_of_a_workspace_has_its_own_files(workspace, tmp_path):
    (tmp_path / "adapter").mkdir()
    save_file({"a": np.zeros(4, np.float32)}, tmp_path / "adapter" / "adapter_model.safetensors")
    with Client(workspace, tmp_path) as client:
        assert "rank 8" in client.hover("a.py", f'"{ADAPTER}"')
        assert "1 tensor " in client.hover(tmp_path / "src" / "a.py", f'"{ADAPTER}"')


def test_a_special_token_gives_its_id_or_says_that_it_splits(client, workspace):
    added = json.loads((workspace / "tokenizer" / "tokenizer.json").read_text(encoding="utf-8"))["added_tokens"]
    number = next(token["id"] for token in added if token["content"] == "<|im_end|>")
    assert f"id {number}" in client.hover("a.py", 'stop = "text<|im_‸end|>\\n"')
    assert "splits" in client.hover("a.yaml", "stop: <|eot‸_id|>")
    assert client.hover("a.py", 'html = "<d‸iv>"') is None


def test_the_active_tokenizer_answers_for_tokens(workspace):
    with Client(workspace) as client:
        client.notify("weightlint/activeTokenizer", {"uri": shared("tokenizers/minimind").as_uri()})
        assert "`minimind`" in client.hover("a.py", '"<thi‸nk>"')
