"""Checkpoints on remote filesystems and in archives."""

import shutil

import numpy as np
import pytest

import tfio
from tests.checkpoint.expected import assert_matches
from tfio import errors
from tfio.filesystems import copy, mount

KINDS = ("ckpt-v1", "ckpt-v2", "keras-h5", "keras-v3", "frozen-graph")
TENSORS = {"big": np.arange(2_000_000, dtype=np.float32), "small": np.ones(1024, np.float32), "last": np.zeros(500_000)}


def test_listing_reads_only_the_object_graph_and_a_small_tensor_costs_little(web):
    tfio.save(web.folder / "model", TENSORS, object_graph=True)
    with tfio.open(f"{web.url}/model") as checkpoint:
        assert sorted(checkpoint.shapes["big"]) == [2_000_000] and web.sent(".data") == 0
        assert [request.method for request in web.requests] == ["HEAD", "GET"]
        assert "small" in checkpoint.readable_names.values()
        graph_start = sum(value.nbytes for value in TENSORS.values())
        assert min(request.start for request in web.gets(".data")) == graph_start
        np.testing.assert_array_equal(checkpoint["small"], TENSORS["small"])
    assert web.sent() < 1 << 20


@pytest.mark.parametrize("ranges", [True, False])
def test_loading_rides_out_faults_and_fetches_the_shard_once(web, ranges):
    tfio.save(web.folder / "run/model", TENSORS, state_file=True)
    web.ranges = ranges
    web.faults.extend([503, "drop", None, 503, None, "drop"])
    np.testing.assert_equal(tfio.load(f"{web.url}/run"), TENSORS)
    assert web.sent(".data") == (web.folder / "run/model.data-00000-of-00001").stat().st_size


def test_saving_and_overwriting_through_a_mount_of_a_bucket(s3):
    mount("models", s3)
    for step in (1, 2):
        tfio.save("models://run/model", {"step": step}, overwrite=True, state_file=True)
        assert tfio.load("models://run")["step"] == tfio.load(f"{s3}/run/model")["step"] == step
    assert tfio.latest_checkpoint("models://run") == "models://run/model"


@pytest.mark.parametrize("format", ["zip", "tar", "gztar"])
def test_an_archive_of_one_model_opens_and_one_of_several_lists_them(tmp_path, web, format):
    tfio.save(tmp_path / "export/first/model", {"w": 1})
    archive = shutil.make_archive(web.folder / "one", format, tmp_path)
    assert tfio.load(archive)["w"] == tfio.load(archive.replace(str(web.folder), web.url))["w"] == 1
    tfio.save(tmp_path / "export/second/model.h5", {"w": 2})
    with pytest.raises(errors.InvalidArgumentError, match="holds 2 checkpoints") as caught:
        tfio.open(shutil.make_archive(web.folder / "two", format, tmp_path))
    assert [tfio.load(line.strip())["w"] for line in str(caught.value).splitlines()[1:]] == [1, 2]


@pytest.mark.corpus(*KINDS)
def test_real_files_over_http_and_zipped(case, web):
    copy(case["folder"], web.folder / "case", recursive=True)
    inner = case["path"].removeprefix(f"{case['folder']}").lstrip("/")
    archive = shutil.make_archive(web.folder / "case", "zip", web.folder / "case")
    for url in (f"{web.url}/case/{inner}", f"zip://{inner}::{archive}"):
        assert_matches(url, case["expected"]["tensors"])
