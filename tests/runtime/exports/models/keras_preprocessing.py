"""The text and categorical preprocessing layers of Keras."""

import importlib

import numpy as np

from tests.runtime.exports.harness import exported
from tests.runtime.exports.layers import LIBRARIES, registrar
from tests.runtime.exports.saving import floats, run_saved_model, save_function, strings

add = registrar(__name__)

CORPUS = ["The cat sat on the mat.", "A dog; the DOG, and Ünïcode!", "the cat's hat", "cat and dog and cat"]
TEXT = strings([["The cat, the dog -- and a Zebra!"], [""], ["ünïcode Ünïcode\tcat's  hat\n"]])
WORDS = strings([["cat", "dog", "cat"], ["", "émeu", "the"]])
IDS = np.array([[12, 1138, 12], [0, -7, 2**40]], np.int64)
CLASSES = np.array([[0, 3, 3], [4, 1, 0]], np.int64)
BAGS = ("multi_hot", "count", "tf_idf")


def adapted(layer, data):
    layer.adapt(data)
    return layer


def vectorizer(layers, **options):
    return adapted(layers.TextVectorization(**options), CORPUS)


def add_function(name, make, *arrays, only=None):
    """For sparse and ragged results. `make(layers, folder)` gives a layer, which a plain function then calls."""
    for label in [only] if only else LIBRARIES:

        @exported(f"{name}-{label}")
        def build(folder, library=LIBRARIES[label]):
            layer = make(importlib.import_module(library).layers, folder)
            return save_function(folder, lambda *xs: layer(xs if xs[1:] else xs[0]), *arrays, tracked=layer)


def strip_markup(text):
    import tensorflow as tf

    return tf.strings.regex_replace(tf.strings.lower(text, "utf-8"), r"<[^>]*>|\pP+", " ")


def classifier(layers, text):
    x = layers.Embedding(20, 4, mask_zero=True)(vectorizer(layers, max_tokens=20, output_sequence_length=6)(text))
    return layers.Dense(2)(layers.Bidirectional(layers.LSTM(3))(x))


def from_file(layers, folder):
    (folder / "vocabulary.txt").write_text("cat\ndog\némeu\n", encoding="utf-8")
    return layers.StringLookup(vocabulary=str(folder / "vocabulary.txt"))


for name, options in {
    "int": {},
    "padded": {"output_sequence_length": 5, "max_tokens": 6},
    "ngrams": {"ngrams": (1, 3)},
    "characters": {"split": "character", "standardize": "lower"},
    "unsplit": {"split": None, "standardize": "strip_punctuation"},
    "custom": {"standardize": strip_markup},
    "bigram_bag": {"output_mode": "count", "ngrams": 2, "max_tokens": 40, "pad_to_max_tokens": True},
    **{mode: {"output_mode": mode} for mode in BAGS},
}.items():
    add(f"TextVectorization_{name}", lambda L, x, options=options: vectorizer(L, **options)(x), TEXT)
add("text_classifier", classifier, TEXT, quick=True)
add_function("TextVectorization_ragged", lambda L, _: vectorizer(L, ragged=True), TEXT)
add_function("TextVectorization_sparse", lambda L, _: vectorizer(L, output_mode="count", sparse=True), TEXT)


def lookups(layer, known, keys):
    def make(layers, **options):
        return adapted(getattr(layers, layer)(**options), known)

    add(layer, lambda L, x: make(L, num_oov_indices=3)(x), keys)
    add(f"{layer}_one_hot", lambda L, x: make(L, output_mode="one_hot")(x), keys[:, :1])
    for mode in BAGS:
        add(f"{layer}_{mode}", lambda L, x, mode=mode: make(L, output_mode=mode)(x), keys)
    vocabulary = np.unique(known).tolist()
    add(f"{layer}_inverted", lambda L, x: getattr(L, layer)(vocabulary=vocabulary, invert=True)(x), CLASSES)
    add(f"{layer}_strict", lambda L, x: make(L, num_oov_indices=0)(x), keys[:1])
    add_function(f"{layer}_sparse", lambda L, _: make(L, output_mode="multi_hot", sparse=True), keys)


lookups("StringLookup", np.array([["cat", "dog"], ["the", "cat"]]), WORDS)
lookups("IntegerLookup", np.array([[12, 36], [1138, 12]]), IDS)
add_function("StringLookup_file", from_file, WORDS)

add("Hashing", lambda L, x, y: [L.Hashing(7)(x), L.Hashing(7, mask_value=0)(y)], WORDS, IDS)
add("Hashing_salted", lambda L, x: L.Hashing(7, mask_value="", salt=[133, 137], output_mode="count")(x), WORDS)
add("HashedCrossing", lambda L, x, y: L.HashedCrossing(9)((x, y)), WORDS[:, :1], IDS[:, :1])
add("HashedCrossing_one_hot", lambda L, x, y: L.HashedCrossing(9, "one_hot")((x, y)), IDS[:, 1:2], IDS[:, :1])
add_function(
    "HashedCrossing_sparse",
    lambda L, _: L.HashedCrossing(9, "one_hot", sparse=True),
    WORDS[:, 0],
    IDS[:, 0],
    only="tf_keras",
)
for mode in ("multi_hot", "count"):
    add(f"CategoryEncoding_{mode}", lambda L, x, mode=mode: L.CategoryEncoding(5, mode)(x), CLASSES)
add("CategoryEncoding_one_hot", lambda L, x: L.CategoryEncoding(5, "one_hot")(x), CLASSES[:, :1])
add(
    "CategoryEncoding_weighted",
    lambda L, x, w: L.CategoryEncoding(5, "count")(x, count_weights=w),
    CLASSES,
    floats(2, 3),
)
add_function(
    "CategoryEncoding_sparse", lambda L, _: L.CategoryEncoding(5, "count", sparse=True), CLASSES, only="tf_keras"
)
add("Discretization", lambda L, x: adapted(L.Discretization(num_bins=4), floats(50, 1))(x), floats(2, 3))
add("Discretization_count", lambda L, x: L.Discretization([-1.0, 0.0, 0.5], output_mode="count")(x), floats(2, 3))
add("Normalization_adapted", lambda L, x: adapted(L.Normalization(), floats(50, 3))(x), floats(2, 3))


@exported(quick=True)
def keras3_without_export(folder):
    """`tf.saved_model.save` on the model itself gives a saver that restores copies of its variables."""
    import keras
    import tensorflow as tf

    model = keras.Sequential([keras.Input([3]), adapted(keras.layers.Normalization(), floats(50, 3))])
    model.add(keras.layers.Dense(2))
    tf.saved_model.save(model, str(folder / "model"))
    return run_saved_model(folder, {"inputs": floats(2, 3)})


def feature_space(label, library):
    @exported(f"FeatureSpace-{label}")
    def build(folder):
        import tensorflow as tf

        keras = importlib.import_module(library)
        numbers, words, ids = floats(6), WORDS.ravel(), IDS.ravel()
        kinds = {
            "float": numbers,
            "float_normalized": numbers,
            "float_rescaled": numbers,
            "float_discretized": numbers,
            "integer_categorical": ids,
            "integer_hashed": ids,
            "string_categorical": words,
            "string_hashed": words,
        }
        crosses = [("string_categorical", "integer_categorical"), ("float_discretized", "string_hashed")]
        space = keras.utils.FeatureSpace({kind: kind for kind in kinds}, crosses=crosses, crossing_dim=8)
        space.adapt(tf.data.Dataset.from_tensor_slices(kinds).take(4))
        inputs = {kind: values[:, None] for kind, values in kinds.items()}
        model = keras.Model(space.get_inputs(), keras.layers.Dense(2)(space.get_encoded_features()))
        specs = {kind: tf.TensorSpec([None, 1], x.dtype, kind) for kind, x in space.get_inputs().items()}
        tf.saved_model.save(model, str(folder / "model"), tf.function(model).get_concrete_function(specs))
        return run_saved_model(folder, {kind: x.astype(specs[kind].dtype.as_numpy_dtype) for kind, x in inputs.items()})


for label, library in LIBRARIES.items():
    feature_space(label, library)
