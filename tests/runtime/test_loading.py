"""`load_tensors`, onto the CPU and a GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfio
from tests.conftest import ROOT
from tests.runtime.devices.cuda.helpers import NEEDS_GPU
from tests.runtime.ops.table import assert_same, normal
from tfio import runtime as rt
from tfio.errors import DataLossError, InvalidArgumentError

each_device = pytest.mark.parametrize("device", ["CPU:0", pytest.param("GPU:0", marks=NEEDS_GPU)])

FIXTURES = ROOT / "tests" / "checkpoint" / "fixtures"

TENSORS = {
    "large": normal(1500, 1500, dtype="float32"),
    "half": normal(5, 3, dtype="bfloat16"),
    "empty": np.zeros((0, 3)),
    "scalar": np.array(0.5, np.float32),
    "step": np.array(7),
    "ids": np.arange(1000),
    "words": np.array([b"a", b"b\0"], object),
    "tiny": normal(4, dtype="float8_e4m3fn"),
}


@each_device
def test_values_and_order_are_the_checkpoints(tmp_path, device):
    tfio.save(tmp_path / "model", TENSORS)
    tensors = rt.load_tensors(tmp_path / "model", device=device)
    assert list(tensors) == sorted(TENSORS)
    assert_same([tensors[name] for name in TENSORS], list(TENSORS.values()), tolerance=1e-300)
    assert all(tensor.device.endswith(device) for tensor in tensors.values())
    assert tensors["large"].backing_device.endswith(device) and tensors["words"].backing_device.endswith("CPU:0")


@each_device
def test_the_default_device_is_the_scopes(tmp_path, device):
    tfio.save(tmp_path / "model", TENSORS)
    with rt.device(device):
        tensors = rt.load_tensors(tmp_path / "model", names=["half"])
    assert list(tensors) == ["half"] and tensors["half"].device.endswith(device)


@each_device
def test_damage_is_blamed_on_its_tensor(tmp_path, device):
    tfio.save(tmp_path / "model", TENSORS)
    with open(tmp_path / "model.data-00000-of-00001", "r+b") as shard:
        shard.seek(5_000_000)
        shard.write(b"flipped")
    with pytest.raises(DataLossError, match="'large'"):
        rt.load_tensors(tmp_path / "model", device=device)


@each_device
@pytest.mark.parametrize("name", ["sliced", "dtypes", "v1-dtypes.ckpt"])
def test_tensors_that_are_assembled_or_decoded(name, device):
    arrays, tensors = tfio.load(FIXTURES / name), rt.load_tensors(FIXTURES / name, device=device)
    assert list(tensors) == list(arrays)
    for key, array in arrays.items():
        assert np.asarray(tensors[key]).dtype == array.dtype
        np.testing.assert_equal(np.asarray(tensors[key]).tolist(), array.tolist())


@each_device
@pytest.mark.parametrize("name", ["model", "model.safetensors", "model.npz", "model.h5"])
def test_threads_load_each_format_at_once(tmp_path, name, device):
    arrays = {key: TENSORS[key] for key in ("ids", "large", "scalar")}
    tfio.save(tmp_path / name, arrays)
    with ThreadPoolExecutor(4) as pool:
        for tensors in pool.map(rt.load_tensors, [tmp_path / name] * 4, [device] * 4):
            np.testing.assert_equal({key: np.asarray(tensor) for key, tensor in tensors.items()}, arrays)


def test_a_missing_gpu_is_an_error_before_anything_is_read():
    with pytest.raises(InvalidArgumentError, match=r"no device matches .*GPU:99.*\[cuda12\]"):
        rt.load_tensors("nowhere", device="GPU:99")


@each_device
@pytest.mark.corpus("ckpt-v1", "saved-model", "meta-graph", "frozen-graph", "keras-h5", "keras-v3")
def test_the_corpus_loads_as_it_does_into_arrays(case, device):
    arrays, tensors = tfio.load(case["path"]), rt.load_tensors(case["path"], device=device)
    assert list(tensors) == list(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(np.asarray(tensors[name]), array, strict=True)
