"""The smallest member of each family in `keras.applications`, and of those that only tf-keras has."""

import functools
import importlib

import numpy as np

from tests.runtime.exports.harness import exported
from tests.runtime.exports.layers import LIBRARIES
from tests.runtime.exports.saving import floats, save_keras

FAMILIES = {
    "keras3": "ConvNeXtTiny DenseNet121 EfficientNetB0 EfficientNetV2B0 InceptionResNetV2 InceptionV3 MobileNet "
    "MobileNetV2 MobileNetV3Small NASNetMobile ResNet50 ResNet50V2 VGG16 VGG19 Xception",
    "tf_keras": "MobileNetV3Small RegNetX002 RegNetY002 ResNetRS50",
}
QUICK = {"MobileNet-keras3"}


def enliven(model, images):
    """Give a new model weights under which every layer matters. As initialised, most signals fade to nothing."""
    rng = np.random.default_rng(0)
    for layer in model._flatten_layers():
        kind = type(layer).__name__
        if kind == "BatchNormalization":
            layer.momentum = 0.0  # so that one batch sets its statistics
        elif kind in ("Dropout", "StochasticDepth"):
            layer.rate = layer.drop_path_rate = 0.0
    for weight in model.trainable_weights:
        if len(weight.shape) == 1:  # biases, offsets and scales, of which ConvNeXt's start near zero
            weight.assign_add(rng.uniform(0.05, 0.3, weight.shape).astype("float32"))
    model(images, training=True)


def application(library, name, folder):
    make = getattr(importlib.import_module(LIBRARIES[library]).applications, name)
    images = 128 + 60 * floats(8, 96, 80, 3)
    top = {"include_top": False} if name.startswith("VGG") else {"classes": 10, "classifier_activation": None}
    model = make(weights=None, input_shape=images.shape[1:], **top)
    enliven(model, images)
    export = save_keras(folder, model, images[:2])
    [(first, second)] = export.calls[0][1].values()
    assert np.abs(first - second).max() > 0.01 * np.abs(first).max(), "the output hardly depends on the input"
    return export


for library, names in FAMILIES.items():
    for name in names.split():
        build = functools.wraps(application)(functools.partial(application, library, name))
        exported(f"{name}-{library}", quick=f"{name}-{library}" in QUICK)(build)
