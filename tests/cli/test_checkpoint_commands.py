import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import tfio
from tests.checkpoint.samples import DTYPES, EXAMPLE, FIXTURES, MATRIX, SUFFIX, flip_bit, shard_of
from tests.cli.helpers import run, run_json

RUN = EXAMPLE / "checkpoints"


@pytest.fixture
def model(tmp_path):
    tensors = {"layer_10/w": MATRIX, "layer_2/w": np.float32([1, np.nan, -np.inf, 3]), "x[1]\x1b[2J\n": "text"}
    tfio.save(tmp_path / "model", tensors)
    return tmp_path / "model"


def test_version_help_and_completion():
    assert run("--version").stdout == f"tfio {tfio.__version__}\n"
    assert all(name in run("--help").stdout for name in ("inspect", "show", "verify", "convert", "average", "diff"))
    assert "_TFIO_COMPLETE" in run("completion", "bash").stdout
    run("nonsense", code=2)


def test_errors_have_no_traceback_unless_asked(tmp_path):
    result = run("inspect", tmp_path / "absent", code=2)
    assert result.stdout == "" and result.stderr.startswith("error: ") and "Traceback" not in result.stderr
    for arguments in (["--debug", "inspect"], ["inspect", "--debug"]):
        assert "Traceback" in run(*arguments, tmp_path / "absent", code=2).stderr


def test_a_closed_pipe_is_not_an_error_message():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([sys.executable, "-m", "tfio", "inspect", RUN], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_inspect_as_json():
    result = run_json("inspect", RUN)
    assert {
        "name": "optimizer/_trainable_variables/0" + SUFFIX,
        "readable_name": "encoder/kernel",
        "dtype": "float32",
        "shape": [2, 32],
        "role": "weights",
        "parameters": 64,
        "bytes": 256,
    } in result["tensors"]
    assert result["by_role"]["weights"] == {"tensors": 6, "parameters": 3 * 32 + 33 * 32 + 33 * 3, "bytes": 5004}


def test_inspect_describes_a_saved_model(tmp_path):
    assert "signature serving_default" in run("inspect", EXAMPLE / "saved_model").stdout
    damaged = shutil.copytree(EXAMPLE / "saved_model", tmp_path / "model") / "saved_model.pb"
    damaged.write_bytes(damaged.read_bytes()[:5000])
    result = run("inspect", damaged)
    assert "head/kernel" in result.stdout and "cannot be described" in result.stderr
    assert "saved_model.pb is truncated" in run("verify", damaged, code=1).stdout


def test_inspect_filters_sorts_and_draws_a_tree():
    tensors = run_json("inspect", RUN, "--filter", "*/kernel", "--sort", "size")["tensors"]
    assert [tensor["readable_name"] for tensor in tensors] == ["hidden/kernel", "head/kernel", "encoder/kernel"]
    lines = [line.split() for line in run("inspect", RUN, "--tree", "-f", "head/").stdout.splitlines()]
    assert ["head/", "99", "396", "B"] in lines and ["└─", "kernel", "float32", "[32,", "3]", "96", "384", "B"] in lines


def test_names_are_whole_in_order_and_only_text(model):
    text = run("inspect", model).stdout
    assert text.index("layer_2/w") < text.index("layer_10/w")
    assert "x[1]\\x1b[2J\\n" in text and "\x1b" not in text
    assert "optimizer/_trainable_variables/0" + SUFFIX in run("inspect", RUN).stdout


def test_inspect_warns_of_damage_and_verify_fails(model):
    assert "every checksum matches" in run("verify", model).stdout
    flip_bit(shard_of(model), 0)
    shard_of(model).write_bytes(shard_of(model).read_bytes()[:-1])
    assert "is truncated" in run("inspect", model).stderr
    assert "2 of 3 tensors cannot be read" in run("verify", model, code=1).stdout
    assert [problem["kind"] for problem in run_json("verify", model, code=1)["problems"]] == ["checksum", "truncated"]
    assert "fails its checksum" in run("show", model, "layer_10/w", code=1).stderr


def test_show_values_slices_and_statistics(model):
    assert run_json("show", model, "layer_10/w[1:3, -1]")["values"] == [19, 29]
    result = run_json("show", model, "layer_2/w")
    assert result["values"] == [1, "NaN", "-Infinity", 3]
    assert result["statistics"].items() >= {"nan": 1, "inf": 1, "min": 1, "max": 3, "mean": 2, "std": 1}.items()
    assert "NaN 1  Inf 1" in run("show", model, "layer_2/w").stdout
    assert "b'text'" in run("show", model, "x[1]\x1b[2J\n").stdout


@pytest.mark.parametrize("name", [*DTYPES, "scalar", "empty"])
def test_show_takes_every_dtype(name):
    assert run("show", FIXTURES / "dtypes", name).stdout.startswith(name)
    assert run_json("show", FIXTURES / "dtypes", name)["name"] == name


def test_show_streams_a_large_tensor(tmp_path):
    values = np.random.default_rng(0).normal(1e6, 1, (1100, 1000))
    tfio.save(tmp_path / "model", {"w": values})
    figures = run_json("show", tmp_path / "model", "w")["statistics"]
    assert [figures["mean"], figures["std"]] == pytest.approx([values.mean(), values.std()], rel=1e-9)
    assert figures["histogram"] == np.histogram(values, 16)[0].tolist()
    assert np.array2string(values, 80, separator=", ") in run("show", tmp_path / "model", "w").stdout


@pytest.mark.parametrize("name", ["layer_2/w[9]", "layer_2/w[print(1)]", "layer_2/w[::0]", "layer_2/v"])
def test_show_refuses_bad_names_and_indexes(model, name):
    assert "--debug" not in run("show", model, name, code=2).stderr


def test_convert_average_and_diff(model, tmp_path):
    out = tmp_path / "out"
    (tmp_path / "lr=1.txt").write_text("layer_2/w two\n")
    edits = ["--rename", tmp_path / "lr=1.txt", "--rename", r"layer_(?=1)(\d+)=l\1", "--exclude", "x[1]"]
    assert "from layer_10/w" in run("convert", model, out, *edits, "--dry-run").stdout
    assert not list(tmp_path.glob("out*"))
    written = run_json("convert", model, out, *edits, "--max-shard-size", "0.2kB")["tensors"]
    assert [tensor["name"] for tensor in written] == ["l10/w", "two"] and shard_of(out, 1, 2).exists()
    assert "--overwrite" in run("convert", model, out, code=2).stderr
    assert "probably, to two" in run("diff", model, out, code=1).stdout
    assert run_json("diff", model, out, code=1)["renamed"][0] == {"a": "layer_10/w", "b": "l10/w"}
    run("average", model, model, "-o", out, "--overwrite")
    assert run("diff", model, out).stdout == "no differences in 3 tensors\n"
