import shutil
from pathlib import Path

import pytest

from weightlint.ide.panels import targets


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (["runs/a.pt", "runs/b.pt"], ["a.pt", "b.pt"]),
        (["one/last/model.pt", "two/last/model.pt"], ["one/last/model.pt", "two/last/model.pt"]),
        (["runs/a.pt", "runs/a.pt"], ["a.pt", "a.pt"]),
        (["models--acme--tiny/snapshots/ab12/model.pt", "out/model.pt"], ["tiny/model.pt", "out/model.pt"]),
    ],
)
def test_names_have_as_many_folders_as_tell_them_apart(tmp_path, given, names):
    assert targets.names([tmp_path / path for path in given]) == names


def test_the_hub_cache_is_on_offer_after_the_workspace(tmp_path, monkeypatch):
    def add(folder: Path, *names: str) -> Path:
        folder.mkdir(parents=True)
        for name in names:
            (folder / name).write_text("{}")
        return folder

    def download(name: str, *files: str) -> Path:
        (add(tmp_path / "hub" / name / "refs") / "main").write_text("ab12")
        return add(tmp_path / "hub" / name / "snapshots" / "ab12", *files)

    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    own = add(tmp_path / "project" / "mine", "tokenizer.json")
    words = download("models--acme--words", "tokenizer.json")
    weights = download("models--gpt2", "config.json", "model.safetensors")
    download("datasets--acme--rows", "tokenizer.json")
    shutil.rmtree(download("models--acme--deleted"))

    assert [choice.uri for choice in targets.choices([own.parent], ["tokenizers"])] == [own, words]
    assert targets.choices([own.parent], ["models"]) == [targets.Choice(weights, "gpt2", "Hub cache")]


def test_a_new_file_goes_beside_its_source_but_not_into_the_hub_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    assert targets.new_file(tmp_path / "last.PT", "new") == tmp_path / "last-new.safetensors"
    snapshot = tmp_path / "hub" / "models--acme--tiny-0.5B" / "snapshots" / "ab12"
    assert targets.new_file(snapshot, "new") == Path.home() / "tiny-0.5B-new.safetensors"
