"""Compiled products beside NumPy's BLAS: a layer with constant weights, a bias and a ReLU.

python benchmarks/kernels.py
"""

import numpy as np
from inference import median_seconds

from tfio import runtime as rt

SHAPES = [(8, 512, 2048), (49, 2048, 512), (128, 384, 1536), (1024, 1536, 384), (3136, 64, 256), (2048, 2048, 2048)]


def measure(rows, depth, columns):
    random = np.random.default_rng(0)
    x, weights, bias = (
        random.standard_normal(shape, np.float32) for shape in [(rows, depth), (depth, columns), columns]
    )
    variables, out = (rt.Variable(weights), rt.Variable(bias)), np.empty((rows, columns), np.float32)
    layer, tensor = rt.function(lambda x: rt.nn.relu(x @ variables[0] + variables[1])), rt.constant(x)
    runs = {
        "product": lambda x: np.matmul(x, weights, out),
        "layer": lambda x: np.maximum(np.add(np.matmul(x, weights, out), bias, out), 0, out=out),
        "tfio": lambda x: layer(tensor).numpy(),
    }
    with rt.optimize.profile():  # which compiles at once
        np.testing.assert_allclose(runs["tfio"](x), runs["layer"](x), atol=1e-3)
    return median_seconds(runs, x, turns=3, seconds=0.15, pause=0.15)


def main():
    print("| Rows, depth, columns | BLAS, product alone | NumPy, whole layer | tfio, whole layer | Ratio |")
    print("|---|---|---|---|---|")
    for shape in SHAPES:
        times = measure(*shape)
        cells = " | ".join(f"{seconds * 1000:.2f} ms" for seconds in times.values())
        print(f"| {', '.join(map(str, shape))} | {cells} | {times['layer'] / times['tfio']:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
