"""Run the table's cases on other types and on awkward values, beside TensorFlow.

    python -m tests.runtime.ops.sweep [PATTERN]

It lists each variant that TensorFlow computes and that tfio refuses or answers differently. TensorFlow's kernels are
not consistent about NaN, overflow and empty tensors, so a line is a place to look and not a verdict.
"""

import multiprocessing
import re
import sys

import numpy as np

from tests.runtime.ops.table import TensorFlowOps, all_cases, assert_same
from tests.runtime.ops.test_transforms import gradients
from tfio import runtime as rt

TYPES = "float16 bfloat16 float32 float64 complex64 int8 uint8 int16 uint16 int32 uint32 int64 uint64 bool"


def _with_first(value):
    def change(x):
        x = x.copy()
        x.flat[:1] = value
        return x

    return change


def _as_type(name):
    dtype = rt.as_dtype(name)
    return lambda x: (x if dtype.is_floating or dtype.is_complex else np.rint(3 * x).astype(int)).astype(dtype.numpy)


# What each variant does to a case's floating arrays.
VARIANTS = {name: _as_type(name) for name in TYPES.split()}
VARIANTS |= {str(value): _with_first(value) for value in (np.nan, np.inf, -np.inf, 0.0)}
VARIANTS |= {"negated": np.negative, "large": lambda x: x * 100, "tied": np.sign}
VARIANTS |= {"empty batch": lambda x: x[:0] if x.ndim else x, "no columns": lambda x: x[..., :0] if x.ndim else x}
DIFFERENTIATED = ("float16", "bfloat16", "float32", "0.0", "tied", "large", "empty batch")


def _values(case, tensors, library, ops):
    return case(*tensors, ops=ops)


def compare(jobs, done):
    import tensorflow as tf

    for name, variant in jobs[done.value :]:
        done.value += 1
        case = all_cases()[name]
        arrays = [np.asarray(VARIANTS[variant](x)) if x.dtype.kind == "f" else x for x in case.arrays]
        if variant == "empty batch":
            arrays[1:] = [x[:0] if x.shape[:1] == case.arrays[0].shape[:1] != () else x for x in case.arrays[1:]]
        checks = [_values] + [gradients] * (
            variant in DIFFERENTIATED and not {"gradient", "tf_gradient"} & {*case.exempt}
        )
        for check in checks:
            try:
                expected = check(case, [tf.constant(x) for x in arrays], tf, TensorFlowOps(tf))
            except Exception:
                break
            try:
                assert_same(check(case, [rt.constant(x) for x in arrays], rt, rt.raw_ops), expected, case.tolerance)
            except Exception as error:
                message = f"{type(error).__name__} {' '.join(str(error).split()):.300}"
                print(f"{name}, {variant}{' gradient' * (check is gradients)}: {message}", flush=True)
                break


def main(pattern=""):
    jobs = [
        (name, variant)
        for name, case in all_cases().items()
        if re.search(pattern, name) and "values" not in case.exempt and any(x.dtype.kind == "f" for x in case.arrays)
        for variant in VARIANTS
    ]
    done = multiprocessing.Value("i", 0)
    while done.value < len(jobs):  # some inputs crash TensorFlow
        process = multiprocessing.Process(target=compare, args=(jobs, done))
        process.start()
        process.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
