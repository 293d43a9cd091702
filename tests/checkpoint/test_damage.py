import pickle

import numpy as np
import pytest

import tfio
from tests.checkpoint import forging
from tests.checkpoint.samples import FIXTURES, GRAPH, MATRIX, assert_all_same, assert_same, flip_bit, shard_of
from tfio import errors

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 720\n"
HTML = b"\n<!DOCTYPE html>\n<html><body>" + b"Sign in " * 500
STAND_INS = [(LFS, "lfs-pointer", "git lfs pull"), (HTML, "html", "web page"), (b"", "empty", "fetch the file again")]


@pytest.fixture
def model(tmp_path):
    tfio.save(tmp_path / "model", dict.fromkeys("abc", MATRIX))
    return tmp_path / "model"


def found(path):
    return [(problem.kind, problem.tensors) for problem in tfio.verify(path).problems]


def test_a_flipped_bit_is_blamed_on_its_tensor(model):
    flip_bit(shard_of(model), MATRIX.nbytes + 5)
    with tfio.open(model) as checkpoint:
        assert_same(checkpoint["c"], MATRIX)
        for read in (lambda: checkpoint["b"], checkpoint.load, lambda: checkpoint.read("b", np.s_[:])):
            with pytest.raises(errors.DataLossError, match=r"00001 fails its checksum.*1 tensor: 'b'.*download"):
                read()
    assert found(model) == [("checksum", ("b",))]


def test_a_short_shard_costs_only_the_tensors_past_its_end(model):
    shard_of(model).write_bytes(shard_of(model).read_bytes()[:300])
    assert found(model) == [("truncated", ("b", "c"))]
    assert tfio.open(model).problems() == tfio.verify(model).problems
    assert_same(tfio.open(model)["a"], MATRIX)
    with pytest.raises(errors.DataLossError, match=r"300 of 720 bytes.*'b', 'c'"):
        tfio.load(model)


def test_a_missing_shard_is_not_an_unknown_name(model):
    shard_of(model).unlink()
    with tfio.open(model) as checkpoint:
        assert "a" in checkpoint and checkpoint.shapes["a"] == (6, 10) and checkpoint.get("z") is None
        with pytest.raises(FileNotFoundError, match="00001 is missing") as caught:
            checkpoint.get("a")
    assert isinstance(caught.value, errors.DataLossError) and not isinstance(caught.value, KeyError)
    assert pickle.loads(pickle.dumps(caught.value)).problem == caught.value.problem
    assert found(model) == [("missing", ("a", "b", "c"))]


def test_a_lost_graph_is_not_an_unknown_name(copies):
    shard_of(copies / "objects").unlink()
    with tfio.open(copies / "objects") as checkpoint:
        assert checkpoint.roles["trainer/beta_1"] == "optimizer"
        with pytest.raises(errors.DataLossError, match=GRAPH):
            checkpoint.get("encoder/kernel")


@pytest.mark.parametrize(("content", "kind", "remedy"), STAND_INS, ids=["lfs", "html", "empty"])
def test_stand_ins_for_a_shard(model, content, kind, remedy):
    shard_of(model).write_bytes(content)
    assert found(model) == [(kind, ("a", "b", "c"))]
    assert tfio.open(model).problems() == tfio.verify(model).problems
    for index in (None, 0):
        with pytest.raises(errors.DataLossError, match=remedy):
            tfio.open(model).read("a", index)


@pytest.mark.parametrize(("content", "kind", "remedy"), STAND_INS, ids=["lfs", "html", "empty"])
@pytest.mark.parametrize("name", ["model.index", "model.ckpt", "saved_model.pb", "model.h5"])
def test_stand_ins_for_the_file_that_is_opened(tmp_path, name, content, kind, remedy):
    (tmp_path / name).write_bytes(content)
    for path in (tmp_path / name, tmp_path):
        with pytest.raises(errors.DataLossError, match=f"{name} is .*{remedy}"):
            tfio.open(path)
        assert found(path) == [(kind, ())]


@pytest.mark.parametrize("name", ["dtypes.index", "v1-dtypes.ckpt"])
def test_a_table_that_is_cut_short(copies, name):
    (copies / name).write_bytes((copies / name).read_bytes()[:-9])
    assert found(copies / name) == [("truncated", ())]


def test_shards_without_their_index(model):
    model.with_suffix(".index").unlink()
    for path in (model, shard_of(model), model.parent):
        with pytest.raises(errors.DataLossError, match=r"model\.index is missing"):
            tfio.open(path)


@pytest.mark.parametrize(
    ("prefix", "suffix"), [("sliced", ".index"), ("sliced", ".data-00000-of-00001"), ("v1-sharded", "-00001-of-00002")]
)
def test_no_flipped_byte_gives_a_wrong_value(copies, prefix, suffix):
    expected, file = tfio.load(copies / prefix), copies / (prefix + suffix)
    for byte in range(0, file.stat().st_size, 3):
        flip_bit(file, byte)
        if tfio.verify(copies / prefix).ok:  # the footer's padding and the unused metaindex have no checksum
            assert_all_same(tfio.load(copies / prefix), expected)
        else:
            with pytest.raises(errors.DataLossError):
                tfio.load(copies / prefix)
        flip_bit(file, byte)


def test_a_flipped_bit_in_a_variant_is_found(copies):
    stored = tfio.open(FIXTURES / "objects").stored("iterator/.ATTRIBUTES/ITERATOR_STATE")
    flip_bit(shard_of(copies / "objects"), stored.extent.offset + 20)
    assert found(copies / "objects") == [("checksum", (stored.name,))]


def test_a_lost_v1_shard_hides_no_tensor_silently(copies):
    (copies / "v1-sharded-00001-of-00002").unlink()
    with tfio.open(copies / "v1-sharded") as checkpoint:
        assert checkpoint["first"] == 1
        for read in (checkpoint.load, lambda: checkpoint["rows"], lambda: checkpoint.get("second")):
            with pytest.raises(errors.DataLossError, match="00001-of-00002 is missing"):
                read()


@pytest.mark.parametrize(
    "lie",
    [
        forging.entry(1, [2**40], b"1234"),
        forging.entry(1, [2**40], b"", size=2**42),
        forging.entry(1, [1], b"1234", offset=2**62),
        forging.entry(1, [1], b"1234", offset=-4),
        forging.entry(1, [1], b"1234", shard_id=7),
        forging.entry(7, [2**40], b"1234"),
        forging.entry(7, [1], b"\xff\xff\xff\x7f", offset=4),
        forging.entry(1, [2**40], b"", slices=[{"extent": [{"length": 2**40}]}]),
    ],
)
def test_lying_entries_are_refused_before_allocating(tmp_path, lie):
    entries = {b"honest": forging.entry(4, [4], b"1234"), b"liar": lie}
    prefix = forging.forge(tmp_path / "model", entries, b"1234\xff\xff\xff\x7f")
    with tfio.open(prefix) as checkpoint:
        assert checkpoint["honest"].tobytes() == b"1234"
        for read in (checkpoint.load, lambda: checkpoint["liar"], lambda: checkpoint.read("liar", np.s_[:])):
            with pytest.raises(errors.DataLossError, match="'liar'"):
                read()
    assert tfio.verify(prefix).damaged == ["liar"]


@pytest.mark.parametrize("count", [2, 2000])
def test_entries_cannot_multiply_one_range(tmp_path, count):
    entries = {b"%d" % number: forging.entry(4, [4], b"1234") for number in range(count)}
    prefix = forging.forge(tmp_path / "model", entries, b"1234")
    with pytest.raises(errors.DataLossError, match="overlap"):
        tfio.load(prefix)


@pytest.mark.parametrize(
    ("entry", "header", "message"),
    [
        (forging.entry(1, [-1], b""), {}, "impossible shape"),
        (forging.entry(1, [0, 2**62], b""), {}, "impossible shape"),
        (forging.entry(77, [], b""), {}, "data type number 77"),
        (b"\xff\xff", {}, "cannot be decoded"),
        (forging.entry(1, [0], b""), {"version": {"producer": 3, "min_consumer": 2}}, "newer tfio"),
    ],
)
def test_an_index_that_cannot_be_true_does_not_open(tmp_path, entry, header, message):
    with pytest.raises(errors.OpError, match=message):
        tfio.open(forging.forge(tmp_path / "model", {b"t": entry}, b"", **header))
