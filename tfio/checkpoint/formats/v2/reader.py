"""Reads a bundle's index, and hands out the tensors that it describes."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from tfio import dtypes
from tfio.checkpoint import file_names, regions
from tfio.checkpoint.checksums import unmask
from tfio.checkpoint.damage import DamageError, Problem, merged
from tfio.checkpoint.data_files import MAX_OPEN_FILES
from tfio.checkpoint.encoding import Shape, check_version, checked_layout, decode_name, slice_key
from tfio.checkpoint.extent import Extent, check_disjoint
from tfio.checkpoint.formats.v2.variable_width import Strings, Variants
from tfio.checkpoint.reader import Reader
from tfio.checkpoint.stored import Partitioned, StoredTensor, fixed_size
from tfio.checkpoint.table import Table, is_table
from tfio.dtypes import DType
from tfio.errors import OpError
from tfio.filesystems import Location, RandomAccessFile
from tfio.proto.checkpoint import BundleEntryProto, BundleHeaderProto
from tfio.proto.framework import TensorShapeProto

_BIG_ENDIAN = 1

# Plain tuples, which the garbage collector ignores: an index may have a million entries.
_Layout = tuple[DType, Shape, int]  # with the bytes that the shape needs
_Entry = tuple[int, int, int, int, int]  # layout number, shard, offset, size, masked CRC


def is_index(file: RandomAccessFile, head: bytes) -> bool:
    """V1 files are tables too, but their header opens with a message where this one has the number of shards."""
    return is_table(file) and (Table(file).get(b"") or b"").startswith(b"\x08")


class BundleReader(Reader):
    """`location` is the index."""

    has_checksums = True

    def __init__(self, location: Location) -> None:
        super().__init__(location)
        self._layouts: list[_Layout] = []
        self._entries: dict[str, _Entry] = {}  # including the pieces of partitioned tensors
        self._slices: dict[str, Any] = {}
        with location.open() as file:
            try:
                self._read_index(Table(file))
            except DecodeError:
                raise self._invalid("has an entry that cannot be decoded") from None
        ends: dict[int, int] = {}
        for key, (_, shard, offset, size, _) in self._entries.items():
            if offset + size > ends.get(shard, -1) and key not in self._slices:
                ends[shard] = offset + size
        self._shards = {
            shard: self.files.add(file_names.data_shard(location, shard, self.shard_count), end)
            for shard, end in sorted(ends.items())
            if 0 <= shard < self.shard_count
        }
        if not location.filesystem.remote:  # so that values stay those of this index if the checkpoint is replaced
            for shard_file in itertools.islice(self._shards.values(), MAX_OPEN_FILES):
                with contextlib.suppress(OpError):
                    shard_file.open()

    def tensor(self, key: str) -> StoredTensor:
        if key not in self._slices:
            return self._stored(key, key)
        shape = self.shapes[key]
        pieces = [(regions.from_extents(extents, shape), self._stored(k, key)) for k, extents in self._pieces(key)]
        check_disjoint(piece for _, piece in pieces if isinstance(piece, Extent))
        return Partitioned(key, self.dtypes[key], shape, pieces, self.location.url)

    def nbytes(self, key: str) -> int:
        if key in self._slices:
            return sum(self._entries[piece][3] for piece, _ in self._pieces(key) if piece in self._entries)
        return self._entries[key][3]

    def keys_in_file_order(self) -> list[str]:
        return sorted(self.shapes, key=lambda key: self._entries[key][1:3])

    def problems(self) -> list[Problem]:
        if all(self._is_whole(shard) for shard in self._shards):
            return []
        found = []
        for key in self.shapes:
            try:
                tensor = self.tensor(key)
            except DamageError as error:
                found.append(error.problem)
                continue
            for piece in tensor.parts():
                try:
                    piece.check()
                except DamageError as error:
                    found.append(error.problem)
        return merged(found)

    def _is_whole(self, shard: int) -> bool:
        try:
            self._shards[shard].open(end=self._shards[shard].expected_size or 0)
        except DamageError:
            return False
        return True

    def _read_index(self, table: Table) -> None:
        blocks = table.blocks()
        keys, values = next(blocks, ([], []))
        if keys[:1] != [b""]:
            raise self._invalid("has no header")
        header = BundleHeaderProto.FromString(values[0])
        check_version(header.version, self.location.url)
        self.shard_count: int = header.num_shards
        self._big_endian = header.endianness == _BIG_ENDIAN

        layout_numbers: dict[tuple[int, bytes], int] = {}
        entries, layouts, parse = self._entries, self._layouts, BundleEntryProto.FromString
        count = 0
        for keys, values in itertools.chain([(keys[1:], values[1:])], blocks):  # noqa: B020
            count += len(keys)
            for key, entry in zip(map(decode_name, keys), map(parse, values), strict=True):
                encoded = (entry.dtype, entry.shape)
                number = layout_numbers.get(encoded)
                if number is None:
                    number = layout_numbers[encoded] = len(layouts)
                    layouts.append(self._layout(key, *encoded))
                entries[key] = (number, entry.shard_id, entry.offset, entry.size, entry.crc32c)
                if entry.slices:
                    self._slices[key] = entry.slices
        if len(entries) != count:
            raise self._invalid("lists a tensor twice")
        hidden = {piece for key in self._slices for piece, _ in self._pieces(key)}
        for key, entry in entries.items():
            if key not in hidden:
                self.dtypes[key], self.shapes[key], _ = layouts[entry[0]]

    def _layout(self, key: str, enum: int, encoded_shape: bytes) -> _Layout:
        where = f"{self.location}: tensor {key!r}"
        dtype, shape = checked_layout(enum, TensorShapeProto.FromString(encoded_shape), where)
        return dtype, shape, fixed_size(dtype, shape)

    def _pieces(self, key: str) -> Iterator[tuple[str, Any]]:
        return ((decode_name(slice_key(key, piece.extent)), piece.extent) for piece in self._slices[key])

    def _stored(self, key: str, name: str) -> StoredTensor:
        """The entry under `key`, which is the tensor `name` or a piece of it."""
        if key not in self._entries:
            raise self._invalid("lacks the entry of a slice, which leaves a gap", name)
        number, shard, offset, size, crc = self._entries[key]
        dtype, shape, needed = self._layouts[number]
        if shard not in self._shards or offset < 0 or size < 0:
            where = f"{size} bytes at byte {offset} of shard {shard} of {self.shard_count}"
            raise self._invalid(f"points to an impossible place ({where})", name)
        extent = Extent(name, dtype, shape, self._shards[shard], offset, size, unmask(crc), self._big_endian)
        if not dtype.size:
            return Strings(extent) if dtype is dtypes.string else Variants(extent)
        if size != needed:
            raise self._invalid(f"gives {size:,} bytes to a {dtype} of shape {list(shape)} that needs {needed:,}", name)
        return extent

    def _invalid(self, description: str, *tensors: str) -> DamageError:
        return Problem(self.location.url, "invalid", description, tensors).error()
