"""Saving beside TensorFlow's SaveV2, and converting beside cp: python benchmarks/write_checkpoint.py

Neither side waits for the disk, except in the row that says so.
"""

import compileall
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import tensorflow as tf
from common import compare, gpt2_tensors, print_ratios, python

import tfio


def main(folder: Path) -> None:
    arrays = gpt2_tensors()
    constants = [tf.constant(array) for array in arrays.values()]
    source, out = folder / "gpt2", folder / "out"
    tfio.save(source, arrays, sync=True)

    def clear() -> None:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()

    def save_v2(sync: bool = False) -> None:
        specs = [""] * len(arrays)
        tf.raw_ops.SaveV2(prefix=str(out / "m"), tensor_names=list(arrays), shape_and_slices=specs, tensors=constants)
        for file in out.iterdir() if sync else []:
            with file.open("ab") as opened:
                os.fsync(opened.fileno())

    plain = compare({"tf": save_v2, "tfio": lambda: tfio.save(out / "m", arrays)}, 7, clear, min)
    synced = compare(
        {"tf": lambda: save_v2(True), "tfio": lambda: tfio.save(out / "m", arrays, sync=True)}, 3, clear, min
    )
    print_ratios("SaveV2", [("save 498 MB", *plain.values()), ("save 498 MB, then fsync", *synced.values())])

    compileall.compile_dir(Path(tfio.__file__).parent, quiet=1)  # as pip does
    copies = compare(
        {
            "cp": lambda: subprocess.run(["cp", f"{source}.data-00000-of-00001", out], check=True),
            "call": lambda: tfio.convert(source, out / "m.safetensors"),
            "process": lambda: python("-m", "tfio", "convert", source, out / "m.safetensors"),
        },
        7,
        clear,
        min,
    )
    rows = [("`tfio.convert`, 498 MB to safetensors", "call"), ("`tfio convert`, whole process", "process")]
    print_ratios("cp", [(job, copies["cp"], copies[name]) for job, name in rows])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
