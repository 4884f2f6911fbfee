"""`diff`, against torch's float64 and the way each pair was made."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from support.command import weightlint
from weightlint import diff

DTYPES = st.sampled_from([torch.bfloat16, torch.float16, torch.float32, torch.float64, torch.float8_e5m2, torch.int32])


@given(
    dtypes=st.tuples(DTYPES, DTYPES) | DTYPES.map(lambda dtype: (dtype, dtype)),
    shape=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    transposed=st.tuples(st.booleans(), st.booleans()),
    share=st.sampled_from([0, 0.001, 1]),
)
def test_any_two_dtypes_and_layouts(save, small_blocks, dtypes, shape, transposed, share):
    old = torch.randn(shape) * 9
    sides = [old.to(dtypes[0]), (old + torch.randn(shape) * (torch.rand(shape) < share)).to(dtypes[1])]
    a, b = (side.T.contiguous().T if turned else side for side, turned in zip(sides, transposed, strict=True))
    gap = b.double() - a.double()

    found = diff(save("a.pt", {"w": a}), save("b.pt", {"w": b}))

    assert found.unchanged == (not gap.any())
    for change in found.changed:
        assert change.max_abs == pytest.approx(gap.abs().max().item(), rel=1e-7)
        assert change.relative == pytest.approx((gap.norm() / a.double().norm()).item(), rel=3e-7)


def pair(old, new, dtype=torch.float32):
    """The two values at the end of tensors long enough for every way of comparing."""
    return (torch.tensor([1] * 4999 + [value], dtype=dtype) for value in (old, new))


@pytest.mark.parametrize(
    ("old", "new", "dtype", "largest"),
    [
        (math.nan, -math.nan, torch.float32, None),
        (math.inf, math.inf, torch.float16, None),
        (0.0, -0.0, torch.bfloat16, None),
        (1, math.nan, torch.bfloat16, math.inf),
        (math.inf, -math.inf, torch.float32, math.inf),
        (-3e38, 3e38, torch.float32, 6e38),
        (0, 2.0**-149, torch.float32, 2.0**-149),
        (0, 1e-300, torch.float64, 1e-300),
        (-128, 127, torch.int8, 255),
        (200, 3, torch.uint8, 197),
        (2**62, 2**62 + 1, torch.int64, 1),
        (-(2**63), 2**63 - 1, torch.int64, 2.0**64),
        (True, False, torch.bool, 1),
        (1, 4 + 4j, torch.complex64, 5),
    ],
)
def test_one_awkward_element(save, small_blocks, old, new, dtype, largest):
    a, b = pair(old, new, dtype)
    found = diff(save("a.safetensors", {"w": a}), save("b.pt", {"w": b}))
    assert [change.max_abs for change in found.changed] == (
        [pytest.approx(largest, abs=0, rel=1e-7)] if largest else []
    )


def test_a_change_beside_an_old_nan_is_measured(save):
    a, b = torch.tensor([math.nan, 4]), torch.tensor([math.nan, 5])
    (change,) = diff(save("a.pt", {"w": a}), save("b.pt", {"w": b})).changed
    assert (change.max_abs, change.relative, change.non_finite) == (1, 0.25, 0)


def test_the_document_and_the_exit_status(save):
    one = torch.ones(2)
    a = save("a.pt", {"gone": one, "grown": one, "moved": one, "same": one, "broken": one})
    b = save(
        "b.safetensors", {"new": one, "grown": torch.ones(3), "moved": one * 3, "same": one.half(), "broken": one / 0}
    )
    result = weightlint("diff", a, b, "--json")
    assert result.status == 1
    document = result.json
    assert [document[key] for key in ("added", "removed", "reshaped", "unchanged")] == [["new"], ["gone"], ["grown"], 1]
    assert document["changed"] == [
        {"name": "broken", "max_abs": None, "relative": None, "non_finite": 2},
        {"name": "moved", "max_abs": 2, "relative": pytest.approx(2), "non_finite": 0},
    ]
    text = weightlint("diff", a, b).out
    assert "grown     fp32 [2] → fp32 [3]" in text and "broken   2 not finite" in text
    assert weightlint("diff", a, a)[:2] == (0, "All 5 tensors are identical.\n")


def decoder(changed=lambda name: False):
    modules = [
        "attn.q_proj.weight",
        "attn.q_proj.bias",
        "attn.v_proj.weight",
        "mlp.up.weight",
        "mlp.up.bias",
        "norm.weight",
    ]
    names = ["embed.weight", *(f"layers.{layer}.{module}" for layer in range(6) for module in modules), "head.weight"]
    return {name: torch.full((2,), 2.0 if changed(name) else 1.0) for name in names}


@pytest.mark.parametrize(
    ("changed", "sentence"),
    [
        (lambda name: "_proj" in name, "Only `q_proj` and `v_proj` changed; the other 20 tensors are identical."),
        (lambda name: "bias" in name, "Only `bias` changed; the other 26 tensors are identical."),
        (lambda name: "head" in name, "Only `head.weight` changed; the other 37 tensors are identical."),
        (
            lambda name: name.startswith(("layers.3", "layers.4", "layers.5", "head")),
            "Only `head` and layers 3 to 5 changed; the other 19 tensors are identical.",
        ),
        (
            lambda name: name.startswith(("layers.0.mlp", "layers.3.mlp")),
            "Only `up` in layers 0 and 3 changed; the other 34 tensors are identical.",
        ),
        (lambda name: "embed" not in name, "All but `embed.weight` changed: 37 of 38 tensors."),
        (
            lambda name: name.startswith(("layers.0.mlp", "layers.3.norm")),
            "3 of 38 tensors changed; the others are identical.",
        ),
        (lambda name: True, "All 38 tensors changed."),
    ],
)
def test_the_sentence_names_just_what_changed(save, changed, sentence):
    assert diff(save("a.pt", decoder()), save("b.pt", decoder(changed))).summary == sentence


def test_an_optimizers_state_is_told_apart_from_frozen_weights(save):
    model = torch.nn.Sequential(torch.nn.Linear(2, 2).requires_grad_(False), torch.nn.Linear(2, 2))
    optimizer, paths = torch.optim.Adam(model[1].parameters()), []
    for name in "a.pt", "b.pt":
        model(torch.randn(3, 2)).square().sum().backward()
        optimizer.step()
        paths.append(save(name, {"model": model.state_dict(), "optimizer": optimizer.state_dict()}))
    assert diff(*paths).summary == (
        "Only `model.1.weight` and `model.1.bias` changed; the other 2 model tensors are identical. "
        "In the optimizer's state, 6 of 6 tensors changed."
    )


def test_suggested_rules_make_renamed_files_compare(save):
    a = save("a.pt", {"epoch": 3, "state_dict": {f"module.{name}": value for name, value in decoder().items()}})
    b = save("b.safetensors", decoder())
    assert "More names match with --rule select:state_dict --rule strip:module.\n" in weightlint("diff", a, b).out
    result = weightlint("diff", a, b, "--rule", "select:state_dict", "--rule", "strip:module.")
    assert result[:2] == (0, "All 38 tensors are identical.\n")
    assert weightlint("diff", a, b, "--rule", "trim:x").status == 2


def test_a_filter_picks_what_is_compared(save):
    a, b = save("a.pt", decoder()), save("b.pt", decoder(lambda name: "head" in name))
    assert weightlint("diff", a, b, "--filter", "layers.*")[:2] == (0, "All 36 tensors are identical.\n")


def test_what_cannot_be_compared_is_not_called_identical(save):
    a, b = (save(f"{scale}.pt", {"w": (torch.eye(2) * scale).to_sparse(), "b": torch.ones(1)}) for scale in (1, 2))
    found = diff(a, b)
    assert found.summary == "The one compared tensor is identical. Not compared (sparse): `w`."
    assert (found.unchanged, [entry.name for entry in found.unread]) == (1, ["w"])


def test_an_unreadable_side_is_a_finding_and_not_a_list_of_removals(save, tmp_path):
    (tmp_path / "b.pt").touch()
    result = weightlint("diff", save("a.pt", decoder()), tmp_path / "b.pt", "--json")
    assert (result.status, result.json["removed"], result.json["findings"][0]["code"]) == (1, [], "empty-file")


def test_a_quantized_tensor_is_not_the_same_as_its_original(save):
    original = torch.randn(4, 4)
    a, b = save("a.pt", {"w": original}), save("b.pt", {"w": torch.quantize_per_tensor(original, 0.1, 0, torch.qint8)})
    result = weightlint("diff", a, b)
    assert result.status == 1 and "Not compared (quantized): `w`." in result.out
    assert weightlint("diff", b, b)[:2] == (1, "No tensor was compared. Not compared (quantized): `w`.\n")


def test_other_entries_are_named_and_are_no_difference(save):
    def saved(name, rate, epoch, out):
        settings = {"lr": rate, "out": out, "seed": 1}
        return save(name, {"args": settings, "epoch": epoch, "best": math.nan, "w": torch.ones(2)})

    assert weightlint("diff", saved("a.pt", 1 / 3, 1, "/home/a"), saved("b.pt", 0.001, 2, "/home/b"))[:2] == (
        0,
        "The one tensor is identical. "
        "Other entries changed: `epoch` from 1 to 2, `args.lr` from 0.3333 to 0.001 and `args.out`.\n",
    )
