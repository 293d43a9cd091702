"""Eager ops, a taped training step and very long graphs, beside TensorFlow and NumPy."""

import time

import numpy as np
import tensorflow as tf
from common import compare, print_ratios

from tfio import runtime as rt

RANDOM = np.random.default_rng(0)


def repeated(function, times):
    def run():
        for _ in range(times):
            function()

    return run


def small_op(lib, name):
    x = lib.constant(np.ones(4, np.float32))
    return {"x + x": lambda: x + x, "x * 2.0": lambda: x * 2.0, "raw_ops.Tanh": lambda: lib.raw_ops.Tanh(x=x)}[name]


def training_step(lib):
    """A 32-64-64-10 network on 32 examples, with plain gradient descent."""
    random = np.random.default_rng(0)
    sizes = [(32, 64), (64, 64), (64, 10)]
    layers = [
        (lib.Variable(random.normal(0, 0.1, size).astype("f4")), lib.Variable(np.zeros(size[1], "f4")))
        for size in sizes
    ]
    variables = [variable for layer in layers for variable in layer]
    inputs, targets = (lib.constant(random.normal(size=(32, width)).astype("f4")) for width in (32, 10))

    def step():
        with lib.GradientTape() as tape:
            x = inputs
            for weights, bias in layers[:-1]:
                x = lib.nn.relu(x @ weights + bias)
            loss = lib.reduce_mean(lib.square(x @ layers[-1][0] + layers[-1][1] - targets))
        for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
            variable.assign_sub(0.01 * gradient)
        return loss

    return step


def chain(x, length):
    y = x
    for _ in range(length):
        y = y + x
    return y


def long_tape(length):
    x = rt.constant(1.0)
    with rt.GradientTape() as tape:
        tape.watch(x)
        y = chain(x, length)
    assert float(tape.gradient(y, x)) == length + 1


def long_graph(length):
    assert float(rt.function(chain)(rt.constant(1.0), length)) == length + 1


def main():
    rows = []
    for name in ("x + x", "x * 2.0", "raw_ops.Tanh"):
        times = compare({lib: repeated(small_op(lib, name), 1000) for lib in (tf, rt)})
        rows.append((f"1,000 small ops, `{name}`", times[tf], times[rt]))
    steps = {lib: training_step(lib) for lib in (tf, rt)}
    times = compare({lib: repeated(step, 50) for lib, step in steps.items()})
    np.testing.assert_allclose(float(steps[rt]()), float(steps[tf]()), rtol=1e-3)
    print_ratios("TensorFlow", [*rows, ("50 taped training steps", times[tf], times[rt])])

    matrix = RANDOM.random((2048, 2048), np.float32)
    tensor = rt.constant(matrix)
    times = compare({"numpy": lambda: matrix @ matrix, "tfio": lambda: tensor @ tensor})
    print_ratios("NumPy", [("2048 x 2048 matmul", times["numpy"], times["tfio"])])

    for job in (long_tape, long_graph):
        for length in (10_000, 100_000):
            start = time.perf_counter()
            job(length)
            print(f"{job.__name__} of {length:,} ops: {(time.perf_counter() - start) / length * 1e6:.1f} µs an op")


if __name__ == "__main__":
    main()
