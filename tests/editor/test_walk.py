from support.editing import write
from weightlint.runtime.walk import walk


def seen(top):
    return [(folder.path / name).relative_to(top).as_posix() for folder in walk(top) for name in folder.names]


def test_tools_folders_are_skipped_unless_named(tmp_path):
    for name in ("a.pt", "runs/b.pt", ".git/c.pt", "env/pyvenv.cfg", "env/d.pt", "__pycache__/e.pt", "._a.pt"):
        write(tmp_path / name, "")
    assert seen(tmp_path) == ["a.pt", "runs/b.pt"]
    assert seen(tmp_path / "env") == ["d.pt", "pyvenv.cfg"]
    assert seen(tmp_path / ".git") == ["c.pt"]


def test_links_are_followed_once_and_never_upwards(tmp_path):
    top = tmp_path / "project"
    for name in ("project/runs/a.pt", "scratch/b.pt", "neighbor.pt"):
        write(tmp_path / name, "")
    links = {"latest": "runs", "big": "../scratch", "up": "..", "runs/loop": "..", "self": "self"}
    for name, target in links.items():
        (top / name).symlink_to(target, target_is_directory=True)
    assert seen(top) == ["self", "runs/a.pt", "big/b.pt"]
