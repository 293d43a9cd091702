"""Ops that read a model's assets. They can reach nothing outside its folder."""

from collections.abc import Callable
from typing import Any

from tfio import dtypes
from tfio.dtypes import DType
from tfio.errors import InvalidArgumentError
from tfio.runtime.core import Array, State, op
from tfio.runtime.ops.common import check, scalar, scalar_shape
from tfio.runtime.ops.data.table import StaticTable
from tfio.runtime.ops.data.tables import table_of
from tfio.runtime.ops.strings.numbers import number_parser
from tfio.runtime.sandbox import read_asset

_LINE_NUMBER = -1
_WHOLE_LINE = -2


@op("filename: string -> contents: string", state=State.READS)
def ReadFile(filename: Array) -> Array:
    """The bytes of a file in the folder of the model that is running."""
    return read_asset(scalar(filename, "the file name"))


ReadFile.shape(scalar_shape)


@op("table_handle: resource, filename: string ->", state=State.WRITES, aliases=["InitializeTableFromTextFile"])
def InitializeTableFromTextFileV2(
    table_handle: Array,
    filename: Array,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: bytes = b"\t",
    offset: int = 0,
) -> None:
    """Fill a static table from a file. An index is a column, -1 for the line's number or -2 for the whole line."""
    table, path = table_of(table_handle), scalar(filename, "the file name")
    check(isinstance(table, StaticTable), f"the table {table.name!r} is mutable, so it has no initialiser")
    check(len(delimiter) == 1, "the delimiter must be one byte")
    key, value = _field(key_index, table.key_dtype, delimiter), _field(value_index, table.value_dtype, delimiter)
    if table.filled:
        return
    lines = read_asset(path).replace(b"\r", b"").split(b"\n")  # TensorFlow drops every CR, not only those before LF
    if not lines[-1]:
        lines.pop()
    where = repr(path.decode(errors="replace"))
    check(len(lines) >= vocab_size, f"{where} has {len(lines)} lines, and the vocabulary needs {vocab_size}")
    pairs = []
    for number, line in enumerate(lines if vocab_size < 0 else lines[:vocab_size]):
        try:
            check(line, "it is empty")
            pairs.append((key(number + offset, line), value(number + offset, line)))
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"line {number + 1} of {where}: {error}") from None
    table.fill(pairs)


def _field(index: int, dtype: DType, delimiter: bytes) -> Callable[[int, bytes], Any]:
    """What takes a key or a value from a line's number and text."""
    check(index >= _WHOLE_LINE, f"{index} is not a column")
    if index == _LINE_NUMBER:
        check(dtype is dtypes.int64, f"line numbers are int64, not {dtype}")
        return lambda number, line: number
    parse = bytes if dtype is dtypes.string else number_parser(dtype)
    if index == _WHOLE_LINE:
        return lambda number, line: parse(line)

    def column(number: int, line: bytes) -> Any:
        columns = line.split(delimiter)
        check(index < len(columns), "it has too few columns")
        return parse(columns[index])

    return column
