"""Trains the example model in examples/spirals, which tells which of three spiral arms a point lies on.

It needs TensorFlow. The result is committed, so that nothing else does.
"""

import shutil
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

FOLDER = Path(__file__).parent / "spirals"


def spirals(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    arm, radius = random.integers(3, size=count), random.uniform(0.1, 1, count)
    angle = 2 * np.pi * arm / 3 + 5 * radius + random.normal(0, 0.2, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).astype(np.float32), arm


def main() -> None:
    keras.utils.set_random_seed(0)
    points = keras.Input((2,), name="points")
    hidden = keras.layers.Dense(32, activation="relu", name="encoder")(points)
    hidden = keras.layers.Dense(32, activation="relu", name="hidden")(hidden)
    model = keras.Model(points, {"arm": keras.layers.Dense(3, activation="softmax", name="head")(hidden)})
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")

    shutil.rmtree(FOLDER, ignore_errors=True)
    checkpoint = tf.train.Checkpoint(model=model, optimizer=model.optimizer)
    manager = tf.train.CheckpointManager(checkpoint, FOLDER / "checkpoints", max_to_keep=2)
    inputs, arms = spirals(3200, seed=0)
    for _ in range(3):
        model.fit(inputs, {"arm": arms}, epochs=2, verbose=0)
        manager.save(int(model.optimizer.iterations))
    model.export(FOLDER / "saved_model", verbose=False)

    inputs, arms = spirals(1000, seed=1)
    print(f"accuracy on fresh points: {np.mean(np.argmax(model(inputs)['arm'], 1) == arms):.1%}")


if __name__ == "__main__":
    main()
