"""Tables that read files, and what else about tables a case cannot express."""

import numpy as np
import pytest

from tfio import runtime as rt
from tfio.errors import InvalidArgumentError, OpError, PermissionDeniedError
from tfio.runtime.sandbox import reading_from

LINE_NUMBER, WHOLE_LINE = -1, -2
KEYS = {"string": [b"a", b"b c", b"\xc3\xa9", b"a\t7", b"", b"absent"], "int64": [-1, 0, 1, 2, 7, 10, 11]}
DEFAULTS = {"string": b"?", "int64": np.int64(-1), "float32": np.float32(-1)}


def from_file(lib, path, key, value, **attrs):
    """What a table that `lib` fills from `path` has for KEYS. `key` and `value` are each a type and a column."""
    (key_dtype, key_index), (value_dtype, value_index) = key, value
    table = lib.raw_ops.AnonymousHashTable(key_dtype=key_dtype, value_dtype=value_dtype)
    with reading_from(path.parent):
        lib.raw_ops.InitializeTableFromTextFileV2(
            table_handle=table, filename=str(path), key_index=key_index, value_index=value_index, **attrs
        )
    keys = lib.constant(KEYS[key_dtype], key_dtype)
    found = lib.raw_ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=DEFAULTS[value_dtype])
    return found.numpy().tolist()


WORDS = ("string", WHOLE_LINE), ("int64", LINE_NUMBER)


@pytest.mark.parametrize(
    ("text", "columns", "attrs"),
    [
        ("a\nb c\né\n", WORDS, {}),
        ("a\r\nb c\r\né", WORDS, {"offset": 10}),
        ("a\nb c\né\n\n", WORDS, {"vocab_size": 2}),
        ("a\t7\nb c\t-2\n", WORDS, {}),
        ("a\nb c\na\n", WORDS[::-1], {}),
        ("a\t7\nb c\t-2\n", (("string", 0), ("int64", 1)), {}),
        ("x,0.5, 7\ny,1e3,2\n", (("int64", 2), ("float32", 1)), {"delimiter": ","}),
        ("10\n7\n", (("int64", WHOLE_LINE), ("int64", LINE_NUMBER)), {}),
    ],
)
def test_text_file_fills_a_table_as_in_tensorflow(tf, tmp_path, text, columns, attrs):
    path = tmp_path / "vocabulary"
    path.write_bytes(text.encode())
    assert from_file(rt, path, *columns, **attrs) == from_file(tf, path, *columns, **attrs)


@pytest.mark.parametrize(
    ("text", "columns", "attrs", "message"),
    [
        ("a\n\nb\n", WORDS, {}, "line 2 of .*vocabulary.*empty"),
        ("a\nb\n", WORDS, {"vocab_size": 3}, "has 2 lines, and the vocabulary needs 3"),
        ("a\nb\na\n", WORDS, {}, "is given 0 and 2 for b'a'"),
        ("a\t1\nb\n", (("string", 0), ("int64", 1)), {}, "line 2 .* too few columns"),
        ("a\tone\n", (("string", 0), ("int64", 1)), {}, "line 1 .* b'one' is not a valid int64"),
    ],
)
def test_faulty_text_file_is_refused_as_in_tensorflow(tf, tmp_path, text, columns, attrs, message):
    path = tmp_path / "vocabulary"
    path.write_text(text)
    with pytest.raises(OpError, match=message):
        from_file(rt, path, *columns, **attrs)
    with pytest.raises(tf.errors.OpError):
        from_file(tf, path, *columns, **attrs)


def test_files_are_read_only_inside_the_model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "asset").write_bytes(b"a\n\0")
    (tmp_path / "outside").write_text("b\n")
    table = rt.raw_ops.HashTableV2(key_dtype="string", value_dtype="int64")
    with reading_from(tmp_path / "model"):
        assert rt.raw_ops.ReadFile("asset").numpy() == b"a\n\0"
        with pytest.raises(PermissionDeniedError, match="outside its folder"):
            rt.raw_ops.ReadFile("../outside")
        with pytest.raises(PermissionDeniedError, match="outside its folder"):
            rt.raw_ops.InitializeTableFromTextFileV2(table, str(tmp_path / "outside"), key_index=-2, value_index=-1)


def test_first_dense_table_reserves_only_its_empty_key():
    table = rt.raw_ops.MutableDenseHashTable(np.int64(-1), value_dtype="float32")
    rt.raw_ops.LookupTableInsert(table, np.int64([0, 5]), [1.5, 2.5])
    assert rt.raw_ops.LookupTableFind(table, np.int64([5, 6, 0]), 9.0).numpy().tolist() == [2.5, 9, 1.5]
    with pytest.raises(InvalidArgumentError, match="empty key"):
        rt.raw_ops.LookupTableInsert(table, np.int64([-1]), [1.5])
