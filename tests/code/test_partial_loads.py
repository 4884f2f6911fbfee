"""Loading only what fits. The right count comes from running each spelling, and seeing which values arrived."""

import contextlib
import runpy

import pytest
import torch

SPELLINGS = [
    "own.update({k: v for k, v in saved.items() if k in own})",
    "kept = {k: v for k, v in saved.items() if k in own and v.size() == own[k].size()}\nown.update(kept)",
    "own.update((k, saved[k]) for k in saved if k in own.keys())",
    "own = {**own, **{k: v for k, v in saved.items() if k in own}}",
    "own = own | {k: v for k, v in saved.items() if k in model.state_dict()}",
    "own |= dict(filter(lambda item: item[0] in own, saved.items()))",
    "own = {k: saved.get(k, v) for k, v in own.items()}",
    "own = {k: saved[k] if k in saved else v.cpu() for k, v in own.items()}",
    "for k, v in saved.items():\n    if k not in own: continue\n    own[k] = v",
    "for k in own:\n    if k in saved: own[k] = saved[k].clone()",
    "for k in own.keys() & saved.keys(): own[k] = saved[k]",
    "kept = {}\nfor k in saved:\n    if k in own: kept[k] = saved[k]\nown.update(kept)",
    "own.update({k: v for k, v in saved.items() if k in own and 'head' in k})\n"
    "for k, v in saved.items():\n    if k in own: own[k].copy_(v)",
]
MARK = 7


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("renamed", ["", "head", "body"])
def test_only_tensors_from_the_file_are_counted(project, spelling, renamed):
    saved = {key: torch.full_like(value, MARK) for key, value in project.state.items()}
    saved = {("module." if key.startswith(renamed) else "") + key: value for key, value in saved.items()}
    project.save("saved.pt", saved)
    loading = f"own = model.state_dict()\n{spelling}\nmodel.load_state_dict(own)"
    model = runpy.run_path(project.root / "net.py")["Net"]()
    exec(loading, {"model": model, "saved": saved})
    arrived = sum(bool((value == MARK).all()) for value in model.state_dict().values())

    found = project.analyze(f'model, saved = Net(), torch.load("saved.pt")\n{loading}')
    assert [(count.loaded, count.total) for count in found.counts] == [(arrived, len(saved))]
    assert ["`module" in problem.message for problem in found.problems] == [True]
    assert found.problems[0].severity == ("warning" if arrived else "error")


DEEP = """
    from torch import nn

    class Deep(nn.Module):
        def __init__(self, depth=3, width=8, classes=3):
            super().__init__()
            self.stem = nn.Linear(4, width)
            self.blocks = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
            self.norm = nn.LayerNorm(width)
            self.head = nn.Linear(width, classes)
"""
FITTING = "k in own and v.shape == own[k].shape"
LENIENT_LOADS = [
    f"own.update({{k: v for k, v in saved.items() if {FITTING}}})\nmodel.load_state_dict(own)",
    f"model.load_state_dict({{k: v for k, v in saved.items() if {FITTING}}}, strict=False)",
    f"for k, v in saved.items():\n    if {FITTING}: own[k].copy_(v)",
    f"for k, v in saved.items():\n    if not ({FITTING}): continue\n    own[k].data.copy_(v.data)",
]


def deep_state(project, rename=lambda key: key, **sizes):
    """`rename` gives None for a key to leave out."""
    state = runpy.run_path(project.write("deep.py", DEEP))["Deep"](**sizes).state_dict()
    return {rename(key): value for key, value in state.items() if rename(key)}


def problems_of(project, saved, loading):
    project.save("saved.pt", saved)
    start = 'from deep import Deep\nmodel, saved = Deep(), torch.load("saved.pt")\nown = model.state_dict()\n'
    return project.analyze(start + loading).problems


@pytest.mark.parametrize("loading", LENIENT_LOADS)
@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"depth": 2}, "blocks"),
        ({"depth": 2, "classes": 10}, "`saved.pt`. The checkpoint has 2 layers"),
        ({"width": 6}, "[6, 4]"),
        ({"rename": lambda key: key.replace("blocks", "layers")}, "`layers.`"),
    ],
)
def test_a_lenient_load_of_another_model_is_a_warning(project, loading, changes, said):
    (problem,) = problems_of(project, deep_state(project, **changes), loading)

    assert problem.severity == "warning" and said in problem.message


@pytest.mark.parametrize("loading", LENIENT_LOADS)
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"classes": 10},
        {"rename": lambda key: None if key.startswith("head") else key},
        {"rename": lambda key: key if key.startswith(("stem", "blocks.0")) else None},
        {"rename": lambda key: None if key.startswith(("stem", "blocks.0")) else key},
    ],
    ids=["whole", "another head", "no head", "first shard", "last shard"],
)
def test_a_lenient_load_of_a_part_is_no_fault(project, loading, changes):
    assert not problems_of(project, deep_state(project, **changes), loading)


@pytest.mark.parametrize(
    ("changes", "code"),
    [({}, None), ({"width": 6}, "shape-mismatch"), ({"rename": lambda key: f"net.{key}"}, "key-mismatch")],
)
def test_a_loop_of_copies_is_an_error_where_it_raises(project, changes, code):
    loading = "for k, v in saved.items():\n    if k in own: own[k].copy_(v)\n    else: raise KeyError(k)"
    saved = deep_state(project, **changes)

    with pytest.raises((KeyError, RuntimeError)) if code else contextlib.nullcontext():
        exec(loading, {"own": deep_state(project), "saved": saved})
    assert {problem.code for problem in problems_of(project, saved, loading)} == ({code} if code else set())


def test_a_whole_checkpoint_is_named_as_the_cause(project):
    project.check("""
        model = Net()
        own = model.state_dict()
        own.update({k: v for k, v in torch.load("last.pt").items() if k in own})
        r = model.load_state_dict(own)
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^ wrapped-state-dict: `state_dict`
    """)


def test_nothing_is_claimed_where_the_filter_cannot_be_decided_or_no_file_is_involved(project):
    found = project.analyze("""
        model, saved = Net(), torch.load("last.pt")
        for epoch in range(saved["epoch"]):
            best = {k: v.clone() for k, v in model.state_dict().items()}
        model.load_state_dict(best)
        own = model.state_dict()
        for k, v in saved["state_dict"].items():
            if k in sys.argv: own[k] = v
        model.load_state_dict(own)
    """)
    assert not found.counts and not found.problems
