"""The `checkpoint` file, in a folder that holds one checkpoint."""

from pathlib import Path

import tfio
from fuzz.targets import refusals

MANAGED = b"""model_checkpoint_path: "ckpt-1"
all_model_checkpoint_paths: "ckpt-1"
all_model_checkpoint_timestamps: 1700000000.5
last_preserved_timestamp: 1600000000.25
"""


def seeds() -> list[bytes]:
    return [MANAGED, rb'model_checkpoint_path: "C:\\runs\\\346\250\241\\ckpt-1"', b"model_checkpoint_path: '/a/ckpt-1'"]


def consume(data: bytes, folder: Path) -> None:
    if not (folder / "ckpt-1.index").exists():
        tfio.save(folder / "ckpt-1", {"step": 1})
    (folder / "checkpoint").write_bytes(data)
    with refusals():
        assert tfio.CheckpointManager(folder).latest_checkpoint in (None, str(folder / "ckpt-1"))
    assert tfio.load(folder) == {"step": 1}  # whatever the state file says
    tfio.open(folder / "checkpoint").close()
