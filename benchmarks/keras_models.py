"""Export the models that the inference benchmarks run, as SavedModels with seeded weights.

    python benchmarks/keras_models.py FOLDER [MODEL ...]

A model is exported by Keras 3. `NAME.keras2` is the same model from tf-keras, and `NAME.frozen` is that one as a
TensorFlow 1 graph, with constants for variables and with Switch and Merge for loops.
"""

import functools
import sys
from pathlib import Path

import numpy as np

VOCABULARY = 8000


def application(name, keras, images, **options):
    """An image model whose batch norms hold real statistics. With the initial ones, its signal would die out."""
    build = getattr(keras.applications, name)
    model = build(weights=None, input_tensor=images, classifier_activation=None, **options)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(np.random.default_rng(4).standard_normal((4, *images.shape[1:]), np.float32), training=True)
    return model.outputs[0]


def encoder(keras, x, layers=6, heads=6, mask=None):
    width = x.shape[-1]
    for _ in range(layers):
        attended = keras.layers.MultiHeadAttention(heads, width // heads)(x, x, attention_mask=mask)
        x = keras.layers.LayerNormalization()(x + attended)
        hidden = keras.layers.Dense(4 * width, activation="gelu")(x)
        x = keras.layers.LayerNormalization()(x + keras.layers.Dense(width)(hidden))
    return x


def bert(keras, tokens):
    positions = np.random.default_rng(0).standard_normal((1, tokens.shape[1], 256), np.float32)
    x = keras.layers.LayerNormalization()(keras.layers.Embedding(VOCABULARY, 256)(tokens) + positions)
    x = encoder(keras, x, layers=4, heads=4, mask=(tokens > 0)[:, None, :])
    return keras.layers.Dense(256, activation="tanh")(x[:, 0])


def bidirectional_lstm(keras, tokens):
    x = keras.layers.Embedding(VOCABULARY, 64, mask_zero=True)(tokens)
    x = keras.layers.Bidirectional(keras.layers.LSTM(64, return_sequences=True))(x)
    return keras.layers.Dense(8)(keras.layers.Bidirectional(keras.layers.LSTM(64))(x))


def text_cnn(keras, tokens):
    x = keras.layers.Embedding(VOCABULARY, 128)(tokens)
    x = keras.layers.MaxPooling1D(2)(keras.layers.Conv1D(128, 5, activation="relu")(x))
    x = keras.layers.GlobalMaxPooling1D()(keras.layers.Conv1D(128, 3, padding="same", activation="relu")(x))
    return keras.layers.Dense(8, activation="softmax")(x)


def unet(keras, x):
    convolve = functools.partial(keras.layers.Conv2D, kernel_size=3, padding="same", activation="relu")
    enlargers = [
        keras.layers.UpSampling2D(),
        keras.layers.UpSampling2D(interpolation="bilinear"),
        keras.layers.Conv2DTranspose(64, 3, strides=2, padding="same"),
    ]
    skips = []
    for filters in 16, 32, 64:
        skips.append(convolve(filters)(convolve(filters)(x)))
        x = keras.layers.MaxPooling2D()(skips[-1])
    while skips:
        x = keras.layers.Concatenate()([enlargers.pop()(x), skips[-1]])
        x = convolve(skips.pop().shape[-1])(x)
    return keras.layers.Conv2D(3, 1, activation="softmax")(x)


def perceptron(keras, x):
    for units in 256, 128:
        x = keras.layers.Dense(units, activation="relu")(x)
    return keras.layers.Dense(10, activation="softmax")(x)


def images(name, size=224, **options):
    return (size, size, 3), functools.partial(application, name, **options)


MODELS = {  # the input's shape without the batch, and the output as a function of Keras and the input
    "resnet50": images("ResNet50"),
    "mobilenet_v2": images("MobileNetV2"),
    "encoder": ((128, 384), encoder),
    "lstm": ((100, 64), lambda keras, x: keras.layers.LSTM(128)(x)),
    "convnext_tiny": images("ConvNeXtTiny"),
    "densenet121": images("DenseNet121"),
    "efficientnet_b0": images("EfficientNetB0"),
    "inception_v3": images("InceptionV3", 299),
    "mobilenet_v3": images("MobileNetV3Small"),
    "nasnet_mobile": images("NASNetMobile"),
    "vgg16": images("VGG16", include_top=False),
    "xception": images("Xception", 299),
    "unet": ((128, 128, 3), unet),
    "perceptron": ((784,), perceptron),
    "gru": ((100, 64), lambda keras, x: keras.layers.GRU(128)(x)),
    "long_lstm": ((1000, 16), lambda keras, x: keras.layers.LSTM(64, return_sequences=True)(x)),
    "bert": ((128,), bert),
    "bidirectional_lstm": ((80,), bidirectional_lstm),
    "text_cnn": ((400,), text_cnn),
}
HEADLINE = list(MODELS)[:4]
_ON_TOKENS = bert, bidirectional_lstm, text_cnn


def example(name, batch):
    shape, build = MODELS[name.partition(".")[0]]
    random = np.random.default_rng(batch)
    if build not in _ON_TOKENS:
        return random.standard_normal((batch, *shape), np.float32)
    lengths = random.integers(shape[0] // 2, shape[0], (batch, 1))
    return random.integers(1, VOCABULARY, (batch, *shape), np.int32) * (np.arange(shape[0]) < lengths)


def export(name, path):
    import tensorflow as tf

    stem, _, variant = name.partition(".")
    keras = __import__("tf_keras" if variant else "keras")
    keras.utils.set_random_seed(0)
    shape, build = MODELS[stem]
    x = keras.Input(shape, dtype=example(name, 1).dtype.name, name="x")
    model = keras.Model(x, build(keras, x))
    if not variant:
        model.export(str(path), verbose=False)
        return
    serve = tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec(x.shape, x.dtype, "x"))
    if variant == "frozen":
        save_frozen(tf, serve, path)
    else:
        holder = tf.Module()
        holder.weights = model.weights
        tf.saved_model.save(holder, path, signatures=serve)


def save_frozen(tf, function, path):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    frozen = convert_variables_to_constants_v2(function)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        ends = [frozen.inputs[0].name, frozen.outputs[0].name]
        x, y = tf.import_graph_def(frozen.graph.as_graph_def(), return_elements=ends, name="")
        tf.compat.v1.saved_model.simple_save(session, str(path), {"x": x}, {"output_0": y})


if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    for name in names or HEADLINE:
        if not Path(folder, name).exists():
            export(name, Path(folder, name))
