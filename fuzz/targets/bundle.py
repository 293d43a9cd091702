"""A V2 bundle: its index, a separator, then its one shard."""

from pathlib import Path

from fuzz.targets import FIXTURES, any_table_checksum, use_checkpoint

SEPARATOR = b"<shard>"
SHARD = ".data-00000-of-00001"


def seeds() -> list[bytes]:
    return [
        index.read_bytes() + SEPARATOR + index.with_suffix(SHARD).read_bytes()
        for index in sorted(FIXTURES.glob("*.index"))
    ]


def consume(data: bytes, folder: Path) -> None:
    index, _, shard = data.partition(SEPARATOR)
    (folder / "model.index").write_bytes(index)
    (folder / f"model{SHARD}").write_bytes(shard)
    with any_table_checksum():
        use_checkpoint(folder / "model")
