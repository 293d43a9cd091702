import shutil

import pytest

from tests.checkpoint.samples import FIXTURES


@pytest.fixture
def copies(tmp_path):
    """A folder of the fixtures that a test may damage."""
    return shutil.copytree(FIXTURES, tmp_path / "copies")
