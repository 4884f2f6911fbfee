"""Loading only what fits. The right count comes from running each spelling, and seeing which values arrived."""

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
    assert ["`module.`" in problem.message for problem in found.problems] == [True] * (not arrived)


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
