"""The Keras layers that prepare and augment images and sound."""

import numpy as np

from tests.runtime.exports.layers import registrar
from tests.runtime.exports.saving import floats

add = registrar(__name__)

IMAGES = np.random.default_rng(0).uniform(0, 255, (3, 10, 12, 3)).astype("float32")
SOUND = floats(2, 400)
METHODS = ("bilinear", "nearest", "bicubic", "lanczos3", "lanczos5")

# The arguments of each augmenting layer.
IN_BOTH = {
    "RandomBrightness": [0.3],
    "RandomContrast": [0.3],
    "RandomCrop": [6, 7],
    "RandomFlip": [],
    "RandomRotation": [0.2],
    "RandomTranslation": [0.2, 0.3],
    "RandomZoom": [0.3],
}
IN_KERAS_3 = {
    "CutMix": [],
    "MixUp": [],
    "RandomColorDegeneration": [0.5],
    "RandomColorJitter": [(0, 255), 0.2, 0.2, 0.2, 0.2],
    "RandomElasticTransform": [],
    "RandomErasing": [],
    "RandomGaussianBlur": [],
    "RandomGrayscale": [],
    "RandomHue": [0.3],
    "RandomInvert": [],
    "RandomPerspective": [],
    "RandomPosterization": [4],
    "RandomSaturation": [0.3],
    "RandomSharpness": [0.5],
    "RandomShear": [0.2, 0.2],
    "Solarization": [0.1, 0.3],
}


def augmented(layers, x, arguments):
    return [getattr(layers, name)(*each)(x) for name, each in arguments.items()]


add("Rescaling", lambda L, x: L.Rescaling(1 / 127.5, -1)(x), IMAGES.astype("uint8"))
add("Normalization", lambda L, x: L.Normalization(mean=[120, 110, 100], variance=[50, 60, 70])(x), IMAGES)
add("Resizing", lambda L, x: [L.Resizing(7, 15, method)(x) for method in METHODS], IMAGES, quick=True)
add("Resizing_cropped", lambda L, x: L.Resizing(8, 5, crop_to_aspect_ratio=True)(x), IMAGES)
add("Resizing_padded", lambda L, x: L.Resizing(8, 5, pad_to_aspect_ratio=True)(x), IMAGES, only="keras3")
add("CenterCrop", lambda L, x: [L.CenterCrop(5, 6)(x), L.CenterCrop(14, 6)(x)], IMAGES)
add("augmentation_at_inference", lambda L, x: augmented(L, x, IN_BOTH), IMAGES)
add("AutoContrast", lambda L, x: L.AutoContrast()(x), IMAGES, only="keras3")
add("MelSpectrogram", lambda L, x: L.MelSpectrogram(64, 32, num_mel_bins=8)(x), SOUND, only="keras3")
add("STFTSpectrogram", lambda L, x: L.STFTSpectrogram("log", 64)(x), SOUND[..., None], only="keras3")

# Keras 3 keeps its seeds in variables, so that successive calls in training mode can be compared.
for name, arguments in (IN_BOTH | IN_KERAS_3).items():
    add(
        f"{name}_training",
        lambda L, x, name=name, arguments=arguments: getattr(L, name)(*arguments, seed=1)(x, training=True),
        IMAGES,
        only="keras3",
        calls=2,
        any_batch=False,
    )
