"""Export the models that the inference benchmarks run, as Keras 3 SavedModels with seeded weights.

python benchmarks/keras_models.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

INPUTS = {  # each model's input, without the batch
    "resnet50": (224, 224, 3),
    "mobilenet_v2": (224, 224, 3),
    "encoder": (128, 384),
    "lstm": (100, 64),
}


def encoder(keras, layers=6, width=384, heads=6):
    x = tokens = keras.Input(INPUTS["encoder"], name="x")
    for _ in range(layers):
        attended = keras.layers.MultiHeadAttention(heads, width // heads)(x, x)
        x = keras.layers.LayerNormalization()(x + attended)
        hidden = keras.layers.Dense(4 * width, activation="gelu")(x)
        x = keras.layers.LayerNormalization()(x + keras.layers.Dense(width)(hidden))
    return keras.Model(tokens, x)


def lstm(keras):
    steps = keras.Input(INPUTS["lstm"], name="x")
    return keras.Model(steps, keras.layers.LSTM(128)(steps))


def calibrated(keras, application):
    """An image model whose batch norms hold real statistics. With the initial ones, its signal would die out."""
    images = keras.Input(INPUTS["resnet50"], name="x")
    model = application(weights=None, input_tensor=images, classifier_activation=None)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(example("resnet50", 4), training=True)
    return model


def example(name, batch):
    return np.random.default_rng(batch).standard_normal((batch, *INPUTS[name]), np.float32)


def export(folder):
    import keras

    builders = {
        "resnet50": lambda: calibrated(keras, keras.applications.ResNet50),
        "mobilenet_v2": lambda: calibrated(keras, keras.applications.MobileNetV2),
        "encoder": lambda: encoder(keras),
        "lstm": lambda: lstm(keras),
    }
    for name, build in builders.items():
        if not (folder / name / "saved_model.pb").exists():
            keras.utils.set_random_seed(0)
            build().export(str(folder / name), verbose=False)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
