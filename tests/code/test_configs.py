"""Configs as their own libraries read them."""

import json
import random

import hydra
import pytest
import yaml
from hydra.errors import HydraException
from omegaconf import OmegaConf

from weightlint.code.configs import hydra_defaults
from weightlint.code.domain.knowledge import known
from weightlint.project.sources import Project

SEEDS = 20
HEADERS = ["", "", "", "# @package _global_\n", "\n# @package moved.deep\n", "# A note\n# @package late\n"]
ENTRIES = {
    "model": [{"head": "a"}, {"head@top": "b"}, {"/data@inner": "a"}, "base", "base@_here_", {"optional absent": "a"}],
    "data": ["base", "/model/base", "/model/base@_global_.shared", {"/model/head": ["a", "b"]}],
    "model/head": ["base"],
    "experiment": ["base", {"/data@extra": "b"}, {"/model/head@_global_": "a"}],
}
OVERRIDES = [{"override /model": "b"}, {"override /data": "b"}, {"override /data": None}, {"override /model/head": "b"}]
ARGUMENTS = ["model=b", "data=b", "~data", "+experiment=b", "data=[a,b]", "model/head=b", "model@teacher=b"]


def write_random_configs(project, folder, draw):
    def write(name, defaults, header=""):
        if draw.random() < 0.5:
            defaults.insert(0, "_self_")
        content = {"defaults": defaults, "last": name, name.replace("/", "_"): 1}
        project.write(f"{folder}/{name}.yaml", header + yaml.safe_dump(content))

    for group, entries in ENTRIES.items():
        write(f"{group}/base", [])
        for option in "ab":
            defaults = draw.sample(entries, draw.randint(0, 1))
            if group == "experiment":
                write(f"{group}/{option}", defaults + draw.sample(OVERRIDES, 2), HEADERS[3])
            else:
                write(f"{group}/{option}", defaults, draw.choice(HEADERS))
    extras = [{"experiment": "a"}, {"experiment": "a"}, {"model@teacher": "a"}, {"data@twin": "${model}"}]
    write("main", [{"model": "a"}, {"data": "a"}, *draw.sample(extras, 2)])


@pytest.mark.filterwarnings("ignore:.*_self_")
def test_a_config_is_composed_as_hydra_composes_it(project):
    compared = 0
    for seed in range(SEEDS):
        draw, folder = random.Random(seed), str(project.root / f"conf{seed}")
        write_random_configs(project, folder, draw)
        arguments = draw.sample(ARGUMENTS, draw.randint(0, 1))
        try:
            with hydra.initialize_config_dir(folder, version_base=None):
                expected = OmegaConf.to_container(hydra.compose("main", arguments))
        except HydraException:
            continue
        config, _ = hydra_defaults.compose(Project((project.root,)), folder, "main", arguments)
        assert known(config) == expected, seed
        compared += 1
    assert compared >= SEEDS / 3


@pytest.mark.parametrize(
    ("reading", "written"),
    [
        *(
            ("OmegaConf.load('a.cfg')", text)
            for text in ("1e-4", "1.5e3", "'1e-4'", "!!str 1e-4", "2024-01-01T01:02:03")
        ),
        *(("yaml.safe_load(open('a.cfg'))", text) for text in ("1e-4", "1.0e-4", "2024-01-01T01:02:03")),
        *(("json.load(open('a.cfg'))", text) for text in ("1e-4", "1E3", "NaN", '"1e-4"', r'"\ud83d\ude00"')),
        ("OmegaConf.from_dotlist(['lr=1e-4'])", ""),
    ],
)
def test_a_scalar_is_what_its_reader_makes_of_it(project, monkeypatch, reading, written):
    project.write("a.cfg", f'{{"lr": {written} }}')
    monkeypatch.chdir(project.root)
    path = f"str({reading}['lr']) + '.pt'"
    expected = eval(path, {"OmegaConf": OmegaConf, "yaml": yaml, "json": json})
    assert project.analyze(f"torch.load({path})").loads[0].wanted == expected
