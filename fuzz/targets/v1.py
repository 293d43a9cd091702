"""A V1 checkpoint in one file."""

from pathlib import Path

from fuzz.targets import FIXTURES, any_table_checksum, use_checkpoint


def seeds() -> list[bytes]:
    return [file.read_bytes() for file in sorted(FIXTURES.glob("v1-*"))]


def consume(data: bytes, folder: Path) -> None:
    (folder / "model.ckpt").write_bytes(data)
    with any_table_checksum():
        use_checkpoint(folder / "model.ckpt")
