"""Train a small convolutional network. Interrupt it at any point: it resumes, and reaches the same weights.

python examples/train_and_resume.py RUN_FOLDER [STEPS]
"""

import sys

import numpy as np

from tfio import runtime as rt


def examples(step, count=32):
    """Noisy 8x8 pictures of a row, a column or a diagonal. Seeding by step makes a resumed run see the same ones."""
    random = np.random.default_rng(step)
    labels, offsets = random.integers(3, size=count), random.integers(8, size=(count, 1, 1))
    rows, columns = np.indices((8, 8))
    lines = np.stack([rows, columns, (rows + columns) % 8])[labels] == offsets
    return (lines + random.normal(0, 0.2, lines.shape)).astype(np.float32)[..., None], labels


class Network(rt.Module):
    def __init__(self):
        random = np.random.default_rng(0)
        self.filters = rt.Variable(random.normal(0, 0.3, (3, 3, 1, 8)), dtype=rt.float32)
        self.bias = rt.Variable(rt.zeros([8]))
        self.dense = rt.Variable(random.normal(0, 0.1, (4 * 4 * 8, 3)), dtype=rt.float32)

    def __call__(self, images):
        features = rt.nn.relu(rt.nn.conv2d(images, self.filters, strides=1, padding="SAME") + self.bias)
        pooled = rt.nn.max_pool2d(features, ksize=2, strides=2, padding="VALID")
        return rt.reshape(pooled, [-1, 4 * 4 * 8]) @ self.dense


def train(folder, steps=200):
    rt.config.enable_op_determinism()  # or a step would round differently before and after it is compiled
    network, optimizer = Network(), rt.optimizers.Adam(0.01)
    manager = rt.train.CheckpointManager(
        rt.train.Checkpoint(network=network, optimizer=optimizer), folder, max_to_keep=2
    )
    if resumed := manager.restore_or_initialize():
        print("resuming from", resumed)

    @rt.function
    def train_step(images, labels):
        with rt.GradientTape() as tape:
            loss = rt.reduce_mean(rt.nn.sparse_softmax_cross_entropy_with_logits(labels, network(images)))
        variables = network.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return loss

    for step in range(int(optimizer.iterations) + 1, steps + 1):
        loss = train_step(*examples(step))
        if step % 20 == 0 or step == steps:
            saved = manager.save(step, overwrite=True)  # a killed run may have written this step and not recorded it
            print(f"step {step}: loss {loss:.4f}, saved {saved}", flush=True)

    images, labels = examples(0, count=500)
    print(f"accuracy {np.mean(network(images).numpy().argmax(1) == labels):.1%}")


if __name__ == "__main__":
    train(sys.argv[1], *map(int, sys.argv[2:]))
