import os
import weakref

import pytest

from weightlint.records import UsageError
from weightlint.runtime import files, store
from weightlint.runtime.cache import cached


@pytest.fixture
def reads():
    return []


@pytest.fixture
def read(reads):
    @cached(2)
    def read(path):
        reads.append(path.name)
        return files.read_text(path) if files.exists(path) else None

    return read


def test_an_unchanged_file_is_read_once(tmp_path, read, reads):
    (tmp_path / "a").write_text("one")
    assert [read(tmp_path / "a"), read(tmp_path / "a")] == ["one", "one"]
    assert reads == ["a"]


def test_a_replacement_of_the_same_size_and_time_is_noticed(tmp_path, read):
    old, new = tmp_path / "a", tmp_path / "b"
    old.write_text("one")
    new.write_text("two")
    os.utime(new, ns=(old.stat().st_atime_ns, old.stat().st_mtime_ns))
    assert read(old) == "one"
    new.replace(old)
    assert read(old) == "two"


def test_results_from_an_older_version_of_a_file_are_let_go(tmp_path):
    @cached(8)
    def words(name, _keystroke):
        return set(files.read_text(tmp_path / name).split())

    for name in "ab":
        (tmp_path / name).write_text("one")
    outdated, untouched = weakref.ref(words("a", 1)), weakref.ref(words("b", 1))
    (tmp_path / "a").write_text("one two")
    words("a", 2)
    assert (outdated(), untouched()) == (None, {"one"})


def test_a_file_that_comes_and_goes_is_noticed(tmp_path, read):
    assert read(tmp_path / "a") is None
    (tmp_path / "a").write_text("one")
    assert read(tmp_path / "a") == "one"
    (tmp_path / "a").unlink()
    assert read(tmp_path / "a") is None


def test_a_result_depends_on_what_its_cached_parts_read(tmp_path, read):
    shout = cached(2)(lambda path: read(path).upper())
    (tmp_path / "a").write_text("one")
    read(tmp_path / "a")
    assert shout(tmp_path / "a") == "ONE"
    (tmp_path / "a").write_text("three")
    assert shout(tmp_path / "a") == "THREE"


def test_only_the_entries_used_last_are_kept(tmp_path, read, reads):
    for name in "abacab":
        read(tmp_path / name)
    assert reads == list("abcb")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_instead_of_waited_for(tmp_path):
    os.mkfifo(tmp_path / "model.pt")
    with pytest.raises(OSError, match="Not a regular file"):
        files.open_binary(tmp_path / "model.pt")


def test_the_store_is_bounded_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("WEIGHTLINT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(store, "MAX_BYTES", 5000)
    for key in range(20):
        store.save(key, bytes(1000))
    assert 0 < sum(entry.stat().st_size for entry in store.folder().iterdir()) <= 5000
    store.save("last", b"value")
    assert store.load("last") == b"value"
    for entry in store.folder().iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    assert store.load("last") is None


def test_a_store_that_cannot_be_written_is_only_empty(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WEIGHTLINT_CACHE", str(tmp_path / "file"))
    store.save("key", b"value")
    assert store.load("key") is None


def test_a_path_behind_a_locked_folder_is_not_said_to_be_absent(tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError

    with pytest.raises(UsageError, match="does not exist"):
        files.existing(tmp_path / "model.pt")
    with monkeypatch.context() as patch, pytest.raises(UsageError, match="no permission"):
        patch.setattr(os, "lstat", refuse)  # No folder is locked to root, as which CI runs.
        files.existing(tmp_path / "model.pt")
