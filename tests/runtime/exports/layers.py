"""Registering Keras layers for the pass table, under both Keras 3 and tf-keras."""

import importlib

import numpy as np

from tests.runtime.exports.harness import exported
from tests.runtime.exports.saving import save_keras

LIBRARIES = {"keras3": "keras", "tf_keras": "tf_keras"}


def registrar(group):
    """Gives `add(name, apply, *arrays)` for a module of `models/`. `apply(layers, *inputs)` wires up the model."""

    def add(name, apply, *arrays, only=LIBRARIES, any_length=False, quick=False, calls=1, any_batch=True):
        for label in [only] if isinstance(only, str) else only:

            def build(folder, label=label):
                keras = importlib.import_module(LIBRARIES[label])
                inputs = [_input(keras, x, any_length, any_batch) for x in arrays]
                model = keras.Model(inputs if len(inputs) > 1 else inputs[0], apply(keras.layers, *inputs))
                _disturb(model)
                return save_keras(folder, model, *arrays, calls=calls, any_batch=any_batch)

            build.__module__ = group
            exported(f"{name}-{label}", quick=quick)(build)

    return add


def _input(keras, array, any_length, any_batch):
    shape = (None, *array.shape[2:]) if any_length else array.shape[1:]
    dtype = "string" if array.dtype == object else array.dtype.name
    return keras.Input(shape, batch_size=None if any_batch else len(array), dtype=dtype)


def _disturb(model):
    """Biases start at 0 and scales at 1, which would hide a mistake in applying them."""
    rng = np.random.default_rng(0)
    for weight in (weight for weight in model.weights if hasattr(weight, "numpy")):  # a vocabulary is no array
        value = weight.numpy()
        if value.dtype.kind == "f":
            weight.assign(value + rng.uniform(0, 0.2, value.shape).astype(value.dtype))
