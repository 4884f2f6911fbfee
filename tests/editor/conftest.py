import pytest

from support.editing import Editor, make_project


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path / "my 模型")


@pytest.fixture
def editor(project):
    """A real server on a project that the test may change."""
    with Editor(project) as client:
        yield client
