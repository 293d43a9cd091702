"""How the time to optimise and plan a graph grows with its size.

python benchmarks/optimizer.py
"""

import time

import numpy as np

from tfio import runtime as rt

WIDTH = 16


def constant(*shape):
    return rt.raw_ops.Const(value=np.random.default_rng().random(shape, np.float32), dtype=rt.float32)


def layers(x, count):
    for _ in range(count):
        x = rt.nn.softmax(x + rt.nn.relu(x @ constant(WIDTH, WIDTH) * constant(WIDTH) + constant(WIDTH)))
    return x


def chain(x, count):
    for _ in range(3 * count):
        x = rt.tanh(x + constant())
    return x


def branches(x, count):
    return rt.concat([rt.exp(x * constant(WIDTH)) for _ in range(3 * count)], 0)


def first_call(build, count):
    """The nodes of a graph, and the seconds from its first call to its compiled plan's result."""
    with rt.GraphBuilder() as builder:
        graph = builder.finish([build(rt.placeholder(rt.float32, [4, WIDTH]), count)])
    start = time.process_time()
    graph(rt.ones([4, WIDTH]))
    return len(graph.nodes), time.process_time() - start


def main():
    rt.config.enable_op_determinism()  # which plans at once
    print("| Graph | Nodes | Time | For each node |\n|---|---|---|---|")
    for build in layers, chain, branches:
        first_call(build, 100)  # compiles the kernels
        for count in 100, 500, 2500:
            nodes, seconds = first_call(build, count)
            print(f"| {build.__name__} | {nodes:,} | {seconds:.2f} s | {seconds / nodes * 1e6:.0f} µs |", flush=True)


if __name__ == "__main__":
    main()
