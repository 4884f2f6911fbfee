"""Changes and removes the files around it, in a seeded order and in every way that Python has."""

import contextlib
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from pathlib import Path


def append(path, _other):
    with open(path, "a") as file:
        file.write("more")


def patch(path, _other):
    with open(path, "r+b") as file:
        file.write(b"x")


def add_table(path, _other):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("create table if not exists runs (loss)")


STEPS = [
    append,
    patch,
    add_table,
    lambda path, _: Path(path).write_text("new"),
    lambda path, _: Path(path).touch(),
    lambda path, _: Path(path).unlink(),
    lambda path, _: os.close(os.open(path, os.O_WRONLY | os.O_TRUNC | os.O_CREAT)),
    lambda path, _: os.truncate(path, 0),
    lambda path, _: os.chmod(path, 0o700),
    lambda path, _: os.makedirs(path),
    lambda path, _: os.removedirs(path),
    lambda path, _: shutil.rmtree(path),
    lambda path, _: zipfile.ZipFile(path, "w").close(),
    os.rename,
    os.replace,
    os.link,
    lambda path, other: os.symlink(os.path.abspath(path), other),
    shutil.move,
    shutil.copy,
    shutil.copy2,
    lambda path, other: other.startswith(path) or shutil.copytree(path, other, symlinks=True, dirs_exist_ok=True),
]
PATHS = ["log.txt", "runs.db", "new", "out", "out/best.pt", "out/new", "out/deep", "out/deep/a", "latest", "made/b"]

for folder in sys.argv[1:]:
    os.chdir(folder)
    chance = random.Random(os.path.basename(folder))
    for _ in range(60):
        with contextlib.suppress(OSError, sqlite3.Error, RecursionError):
            chance.choice(STEPS)(chance.choice(PATHS), chance.choice(PATHS))
if sys.platform != "win32":
    subprocess.run("rm -rf out; mv log.txt old.txt; echo new | tee runs.db; cp runs.db latest", shell=True)
