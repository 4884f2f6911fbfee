"""`fits` against what `load_state_dict` does with unusual values, children and hooks."""

import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from weightlint import fit, formats
from weightlint.matching.comparison import keys_of
from weightlint.matching.repair.diagnosis import diagnose
from weightlint.matching.targets.models import describe
from weightlint.torch import LoadError, load_weights

pytestmark = pytest.mark.filterwarnings("ignore")

CHANGES = {
    "none": lambda tensor: tensor,
    "half": lambda tensor: tensor.half(),
    "negative bit": lambda tensor: tensor._neg_view(),
    "numpy": lambda tensor: tensor.numpy(),
    "list": lambda tensor: tensor.tolist(),
    "meta": lambda tensor: tensor.to("meta"),
    "sparse": lambda tensor: tensor.to_sparse(),
    "quantized": lambda tensor: torch.quantize_per_tensor(tensor, 0.1, 0, torch.qint8),
    "one more axis": lambda tensor: tensor[None],
    "squeezed": lambda tensor: tensor.squeeze(),
}


def net():
    model = nn.ModuleDict({"body": nn.Linear(3, 1), "aux": nn.Linear(3, 2)})
    model.temperature = nn.Parameter(torch.ones(()))
    model.register_buffer("graph", torch.eye(2).to_sparse())
    return model


def loads(model, state):
    try:
        model.load_state_dict(state)
    except RuntimeError:
        return False
    return True


@given(
    st.dictionaries(
        st.sampled_from(["body.weight", "body.bias", "aux.bias", "temperature", "graph"]),
        st.sampled_from(list(CHANGES)),
        max_size=2,
    ),
    st.sampled_from(["kept", "None", "deleted"]),
    st.sampled_from(["", "module."]),
)
def test_it_fits_exactly_when_torch_loads_it(tmp_path_factory, changes, child, prefix):
    state, model = net().state_dict(), net()
    for name, change in changes.items():
        state[name] = CHANGES[change](state[name].to_dense())
    if child == "None":
        model.aux = None
    elif child == "deleted":
        del model.aux
    path = tmp_path_factory.mktemp("loads") / "last.pt"
    saved = {prefix + name: value for name, value in state.items()}
    torch.save(saved, path)
    target, truth = describe(model), loads(model, state)
    for keys in (keys_of(saved), keys_of(formats.read(path).root)):
        diagnosis = diagnose(keys, target)
        assert diagnosis.comparison.fits == (truth and not prefix)
        assert diagnosis.comparison.fits != bool(diagnosis.causes)
        assert diagnosis.after.fits == truth or child == "deleted"


def test_meta_tensors_leave_the_model_untouched(tmp_path):
    model = nn.Linear(2, 2)
    before = model.weight.clone()
    torch.save({"weight": torch.zeros(2, 2), "bias": torch.zeros(2, device="meta")}, tmp_path / "last.pt")
    with pytest.raises(LoadError, match="`meta` tensors") as raised:
        load_weights(model, tmp_path / "last.pt", strict=False)
    assert raised.value.report.unloadable == ["bias"] and torch.equal(model.weight, before)


def test_a_target_file_counts_its_arrays_and_its_unnamed_tensors(tmp_path):
    torch.save({"bias": torch.ones(2)}, tmp_path / "part.pt")
    torch.save({"bias": torch.ones(2), "weight": torch.ones(2, 2).numpy()}, tmp_path / "arrays.pt")
    assert fit(tmp_path / "part.pt", tmp_path / "arrays.pt").missing == ["weight"]
    quantized = torch.ao.quantization.quantize_dynamic(nn.ModuleDict({"rnn": nn.LSTM(4, 4), "norm": nn.LayerNorm(4)}))
    torch.save(quantized.state_dict(), tmp_path / "quantized.pt")
    torch.save(quantized["norm"].state_dict(prefix="norm."), tmp_path / "norm.pt")
    assert not fit(tmp_path / "norm.pt", tmp_path / "quantized.pt").fits


class Migrating(nn.Module):
    """It renames one old key, fuses two, and drops a fourth."""

    def __init__(self):
        super().__init__()
        self.fused = nn.Linear(2, 4)

    def _load_from_state_dict(self, state, prefix, *rest):
        if f"{prefix}left" in state:
            state[f"{prefix}fused.weight"] = torch.cat([state.pop(f"{prefix}left"), state.pop(f"{prefix}right")])
        if f"{prefix}offset" in state:
            state[f"{prefix}fused.bias"] = state.pop(f"{prefix}offset")
        state.pop(f"{prefix}version", None)
        super()._load_from_state_dict(state, prefix, *rest)


OLD = {"0.left": torch.ones(2, 2), "0.right": torch.zeros(2, 2), "0.offset": torch.ones(4), "0.version": torch.ones(1)}


@pytest.mark.parametrize(
    "state", [OLD, OLD | {"0.extra": torch.ones(1)}, OLD | {"0.offset": torch.ones(3)}, {"0.offset": torch.ones(4)}]
)
def test_a_models_own_hooks_are_followed(state, tmp_path):
    torch.save(state, tmp_path / "old.pt")
    truth, model = nn.Sequential(Migrating()), nn.Sequential(Migrating())
    if loads(truth, state):
        assert load_weights(model, tmp_path / "old.pt").fits
        torch.testing.assert_close(model.state_dict(), truth.state_dict())
        return
    before = {name: value.clone() for name, value in model.state_dict().items()}
    with pytest.raises(LoadError):
        load_weights(model, tmp_path / "old.pt")
    torch.testing.assert_close(model.state_dict(), before)


def test_diagnose_needs_only_the_standard_library():
    script = """
import sys
before = set(sys.modules)
from weightlint.matching.repair.diagnosis import diagnose
print(*diagnose({"module.weight": (2, 3), "module.bias": (2,)}, {"weight": (2, 3), "bias": (2,)}).rules)
print({name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names - {"weightlint"})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "strip:module.\nset()\n", done.stderr
