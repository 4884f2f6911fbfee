import pytest
import torch
from safetensors.torch import save_file


@pytest.fixture
def save(tmp_path):
    """Writes tensors with the library that a name's suffix belongs to, and gives the path."""

    def write(name, tensors, **options):
        path = tmp_path / name
        path.unlink(missing_ok=True)
        if name.endswith(".safetensors"):
            save_file({key: value.contiguous().clone() for key, value in tensors.items()}, path, **options)
        else:
            torch.save(tensors, path, **options)
        return path

    torch.manual_seed(0)
    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """A tensor of a few thousand elements then takes the way of a huge one: threads, pieces and blocks."""
    for name, size in {
        "values.numbers.BLOCK": 512,
        "values.narrow._FEWEST": 64,
        "values.tiny.TINY": 40,
        "values.sweep.PIECE": 1500,
        "values.sweep.SMALL": 600,
        "formats.data.CHUNK_BYTES": 4096,
    }.items():
        monkeypatch.setattr(f"weightlint.{name}", size)
