"""Fine-tunes a SavedModel on spirals that turn the other way, and saves it for TensorFlow or tfio to load.

python examples/fine_tune.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from tfio import runtime as rt

MODEL = Path(__file__).parent / "spirals" / "saved_model"


def mirrored_spirals(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    arm, radius = random.integers(3, size=count), random.uniform(0.1, 1, count)
    angle = 2 * np.pi * arm / 3 - 5 * radius + random.normal(0, 0.2, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).astype(np.float32), arm


def main(folder: str) -> None:
    model = rt.load(MODEL)
    variables, optimizer = model.trainable_variables, rt.optimizers.Adam(0.02)

    @rt.function
    def step(points: rt.Tensor, arms: rt.Tensor) -> rt.Tensor:
        with rt.GradientTape() as tape:
            logits = model.run("functional/head/BiasAdd", {"serving_default_points": points})  # before the softmax
            loss = rt.reduce_mean(rt.nn.sparse_softmax_cross_entropy_with_logits(arms, logits))
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return loss

    for number in range(1, 301):
        loss = step(*mirrored_spirals(128, seed=number))
        if number % 100 == 0:
            print(f"step {number}: loss {float(loss):.3f}")
    model.save(folder)
    print(f"saved {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:2] or ["tuned"])
