"""A safetensors header, before 64 bytes of values. Its length is supplied, since a fuzzer would seldom get it right."""

import json
from pathlib import Path

from fuzz.targets import use_checkpoint


def seeds() -> list[bytes]:
    header = {
        "__metadata__": {"format": "np"},
        "matrix": {"dtype": "F32", "shape": [3, 4], "data_offsets": [0, 48]},
        "scalar": {"dtype": "I64", "shape": [], "data_offsets": [48, 56]},
        "narrow": {"dtype": "BF16", "shape": [4], "data_offsets": [56, 64]},
        "empty": {"dtype": "BOOL", "shape": [0, 7], "data_offsets": [64, 64]},
    }
    return [json.dumps(header).encode()]


def consume(data: bytes, folder: Path) -> None:
    (folder / "model.safetensors").write_bytes(len(data).to_bytes(8, "little") + data + bytes(range(64)))
    use_checkpoint(folder / "model.safetensors")
