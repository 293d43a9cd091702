"""Reading checkpoints that TensorFlow wrote, beside TensorFlow's reader: python benchmarks/read_checkpoint.py"""

import compileall
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from common import compare, gpt2_tensors, peak_megabytes, print_ratios, python

import tfio


def save(prefix: Path, tensors: dict) -> str:
    names = list(tensors)
    tf.raw_ops.SaveV2(
        prefix=str(prefix), tensor_names=names, shape_and_slices=[""] * len(names), tensors=list(tensors.values())
    )
    return str(prefix)


def tiny_tensors(count: int) -> dict:
    return dict.fromkeys((f"model/layer_{n // 4}/w{n % 4}" for n in range(count)), tf.constant(np.ones((4, 4), "f4")))


def tf_load(prefix: str) -> dict:
    reader = tf.train.load_checkpoint(prefix)
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def main(folder: Path) -> None:
    model = save(folder / "gpt2", gpt2_tensors())
    tiny = save(folder / "tiny", tiny_tensors(20_000))
    many = save(folder / "many", tiny_tensors(100_000))

    loads = {
        "tf": lambda: tf_load(model),
        "copy": lambda: tfio.load(model),
        "map": lambda: tfio.load(model, mmap=True),
    }
    large = {name: compare({name: load}, 15, pick=min)[name] for name, load in loads.items()}  # each on its own memory
    small = compare({"tf": lambda: tf_load(tiny), "tfio": lambda: tfio.load(tiny)}, 5, pick=min)
    listing = compare({"tf": lambda: tf.train.list_variables(many), "tfio": lambda: tfio.list_variables(many)}, 3)
    compileall.compile_dir(Path(tfio.__file__).parent, quiet=1)  # as pip does
    process = compare(
        {
            "tf": lambda: python("-c", f"import tensorflow as tf; print(tf.train.list_variables({model!r}))"),
            "tfio": lambda: python("-m", "tfio", "inspect", model),
        },
        3,
    )
    print_ratios(
        "TensorFlow",
        [
            ("load 498 MB", large["tf"], large["copy"]),
            ("load 498 MB, `mmap=True`", large["tf"], large["map"]),
            ("load 20,000 tiny tensors", *small.values()),
            ("list 100,000 tensors", *listing.values()),
            ("`tfio inspect`, whole process", *process.values()),
        ],
    )
    print("\nPeak memory, MB")
    for job in ("import numpy", f"tfio.load({model!r})", f"tfio.verify({model!r})"):
        print(f"  {job.partition('(')[0]}: {peak_megabytes(f'import tfio; {job}'):.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
