import os

import pytest

from tfio.errors import PermissionDeniedError
from tfio.runtime.sandbox import read_asset, reading_from


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model" / "assets").mkdir(parents=True)
    (tmp_path / "model" / "assets" / "words").write_bytes(b"inside")
    (tmp_path / "model-notes").write_bytes(b"outside")
    return tmp_path / "model"


def test_files_of_the_model_are_read_by_either_path(model):
    with reading_from(model):
        assert read_asset(b"assets/words") == read_asset(os.fsencode(model / "assets" / "words")) == b"inside"


def test_paths_that_leave_the_folder_are_refused(model):
    (model / "link").symlink_to(model.parent / "model-notes")
    notes = os.fsencode(model.parent / "model-notes")
    for path in (b"../model-notes", b"assets/../../model-notes", b"link", notes, b"file://" + notes, b"a\0"):
        with reading_from(model), pytest.raises(PermissionDeniedError, match="outside its folder"):
            read_asset(path)


def test_nothing_is_read_when_no_model_is_running(model):
    with pytest.raises(PermissionDeniedError, match="no model is running"):
        read_asset(os.fsencode(model / "assets" / "words"))
