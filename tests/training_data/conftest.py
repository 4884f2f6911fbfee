from functools import partial

import pytest

from support.byte_tokenizer import write_tokenizer


@pytest.fixture
def make(tmp_path):
    return partial(write_tokenizer, tmp_path)
