"""Train one network on two worker processes, each with half of every batch, and compare with training it here."""

import numpy as np

from tfio import runtime as rt

RANDOM = np.random.default_rng(0)
INPUTS = RANDOM.normal(size=(15, 64, 4)).astype(np.float32)  # 15 batches
TARGETS = np.sin(INPUTS.sum(-1, keepdims=True))
INITIAL = [RANDOM.normal(0, 0.5, shape).astype(np.float32) for shape in [(4, 32), (32, 1)]]


def train(device, split, combine):
    """`split` spreads a batch over the device, and `combine` makes one gradient from those of its parts."""
    with rt.device(device):
        weights = [rt.Variable(value) for value in INITIAL]
        optimizer = rt.optimizers.Adam(0.02)
        optimizer.build(weights)

    @rt.function
    def step(inputs, targets):
        with rt.GradientTape() as tape:
            loss = rt.reduce_mean(rt.square(rt.tanh(inputs @ weights[0]) @ weights[1] - targets))
        optimizer.apply_gradients(zip(map(combine, tape.gradient(loss, weights)), weights, strict=True))

    for inputs, targets in zip(INPUTS, TARGETS, strict=True):
        step(split(inputs), split(targets))
    return [variable.numpy() for variable in weights]


def main():
    alone = train("CPU:0", split=lambda batch: batch, combine=lambda gradient: gradient)
    with rt.connect(workers=2) as cluster:
        both = rt.ParallelDevice(cluster.tasks)
        together = train(both, lambda batch: both.pack(np.split(batch, 2)), lambda x: both.all_reduce(x, "mean"))
    for name, others in [("the initial weights", INITIAL), ("training in one process", alone)]:
        gap = max(abs(a - b).max() for a, b in zip(together, others, strict=True))
        print(f"largest difference from {name}: {gap:.1e}")


if __name__ == "__main__":
    main()
