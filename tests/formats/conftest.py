import pytest

from weightlint import formats


@pytest.fixture
def read(tmp_path):
    """Reads these bytes as a file of this name."""

    def read_bytes(content, name="model.pt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return formats.folder.read_model(str(path), formats.files)  # Past the cache: rewrites come within one tick.

    return read_bytes
