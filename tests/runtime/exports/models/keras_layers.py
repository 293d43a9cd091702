"""The feed-forward Keras layers: core, convolutional, pooling, normalising, merging and reshaping."""

from tests.runtime.exports.layers import registrar
from tests.runtime.exports.saving import floats, integers

add = registrar(__name__)

ROWS, STEPS, IMAGE, VOLUME = floats(3, 6), floats(2, 9, 4), floats(2, 9, 8, 4), floats(2, 5, 6, 5, 2)
BY_RANK = {1: STEPS, 2: IMAGE, 3: VOLUME}
ACTIVATIONS = "elu exponential gelu hard_sigmoid mish relu selu sigmoid softmax softplus softsign swish tanh"
NEW_ACTIVATIONS = "celu glu hard_shrink hard_silu hard_tanh leaky_relu log_sigmoid log_softmax relu6 soft_shrink"
NEW_ACTIVATIONS += " sparse_plus sparse_sigmoid sparsemax squareplus tanh_shrink"


def layer(name, array, *variants, **options):
    """One model with an output for each variant, which is a dict of the layer's arguments."""
    add(name, lambda layers, x: [getattr(layers, name)(**each)(x) for each in variants or [{}]], array, **options)


layer("Dense", STEPS, {"units": 5, "activation": "relu"}, {"units": 1, "use_bias": False}, quick=True)
layer("Activation", ROWS * 3, *[{"activation": name} for name in ACTIVATIONS.split()])
add("activations", lambda L, x: [L.Activation(name)(x) for name in NEW_ACTIVATIONS.split()], ROWS * 3, only="keras3")
layer("ReLU", ROWS * 3, {"max_value": 6.0}, {"max_value": 2.0, "negative_slope": 0.1, "threshold": 0.5})
layer("LeakyReLU", ROWS)
layer("PReLU", IMAGE, {}, {"shared_axes": [1, 2]})
layer("ELU", ROWS, {"alpha": 0.5})
layer("Softmax", IMAGE, {"axis": 1}, {"axis": [1, 2]})
layer("ThresholdedReLU", ROWS, only="tf_keras")
layer("Embedding", integers(7, 2, 5), {"input_dim": 7, "output_dim": 3})
layer(
    "EinsumDense",
    STEPS,
    {"equation": "abc,cde->abde", "output_shape": (None, 2, 3), "bias_axes": "de"},
    {"equation": "...x,xy->...y", "output_shape": 5},
)
layer("Identity", ROWS)
layer("ActivityRegularization", ROWS, {"l2": 0.1})
add("Lambda", lambda L, x: L.Lambda(lambda t: t[:, ::-2] ** 2 / 3)(x), ROWS)
add(
    "noise_at_inference",
    lambda L, x: [
        each(0.5)(x) for each in (L.Dropout, L.SpatialDropout2D, L.GaussianNoise, L.GaussianDropout, L.AlphaDropout)
    ],
    IMAGE,
)
add(
    "mixed_float16",
    lambda L, x: L.Dense(3, dtype="mixed_float16")(L.LayerNormalization(dtype="mixed_float16")(x)),
    ROWS,
)
add("float64", lambda L, x: L.Dense(3, "gelu", dtype="float64")(x), ROWS.astype("float64"))

for rank, array in BY_RANK.items():
    kernel = {"filters": 4, "kernel_size": 3}
    strided, dilated = {"strides": 2, "padding": "same"}, {"dilation_rate": 2, "padding": "same"}
    causal = [kernel | {"padding": "causal", "dilation_rate": 2}] * (rank == 1)
    layer(f"Conv{rank}D", array, kernel, kernel | strided, kernel | dilated, *causal)
    add(f"grouped_Conv{rank}D", lambda L, x, rank=rank: getattr(L, f"Conv{rank}D")(4, 2, groups=2)(x), array)
    layer(f"Conv{rank}DTranspose", array, kernel, kernel | strided, kernel | {"strides": 2})
    if rank < 3:
        deeper = {"depth_multiplier": 2}
        layer(f"SeparableConv{rank}D", array, kernel | deeper, kernel | strided, kernel | dilated)
        layer(f"DepthwiseConv{rank}D", array, *[{"kernel_size": 3} | each for each in (deeper, strided, dilated)])
        layer(f"LocallyConnected{rank}D", array, *[kernel | {"implementation": n} for n in (1, 2, 3)], only="tf_keras")
    for kind in ("Max", "Average"):
        layer(f"{kind}Pooling{rank}D", array, {"pool_size": 2}, {"pool_size": 3} | strided)
        layer(f"Global{kind}Pooling{rank}D", array, {}, {"keepdims": True, "data_format": "channels_first"})
    margins = (1, 2) if rank == 1 else ((1, 2), *[(0, 1)] * (rank - 1))
    layer(f"ZeroPadding{rank}D", array, {"padding": margins})
    layer(f"Cropping{rank}D", array, {"cropping": margins})
    modes = ("bilinear", "bicubic", "lanczos3") * (rank == 2)
    layer(f"UpSampling{rank}D", array, {"size": 2}, *[{"size": (2, 3), "interpolation": mode} for mode in modes])

layer("BatchNormalization", IMAGE, {}, {"axis": 2, "scale": False})
add("BatchNormalization_rows", lambda L, x: L.BatchNormalization()(x), ROWS)
add("BatchNormalization_training", lambda L, x: L.BatchNormalization()(x, training=True), IMAGE, calls=2)
layer("LayerNormalization", STEPS, {}, {"axis": [1, 2], "epsilon": 1e-12}, {"center": False, "scale": False})
layer("GroupNormalization", IMAGE, {"groups": 2}, {"groups": -1})
layer("UnitNormalization", STEPS, {}, {"axis": [1, 2]})
layer("RMSNormalization", STEPS, only="keras3")
add("SpectralNormalization", lambda L, x: L.SpectralNormalization(L.Dense(3))(x), ROWS, only="keras3")

for merge in ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum"):
    add(merge, lambda L, x, y, merge=merge: getattr(L, merge)()([x, y]), STEPS, floats(2, 1, 4, seed=1))
add("Concatenate", lambda L, x, y: L.Concatenate(1)([x, y, x]), STEPS, floats(2, 3, 4, seed=1))
add("Dot", lambda L, x, y: [L.Dot(2)([x, y]), L.Dot((2, 2), normalize=True)([x, y])], STEPS, floats(2, 3, 4, seed=1))

layer("Flatten", IMAGE, {}, {"data_format": "channels_first"})
layer("Reshape", IMAGE, {"target_shape": (-1, 6, 2)})
layer("Permute", IMAGE, {"dims": (3, 1, 2)})
layer("RepeatVector", ROWS, {"n": 3})
add(
    "ReversibleEmbedding",
    lambda L, x: (table := L.ReversibleEmbedding(7, 3))(table(x), reverse=True),
    integers(7, 2, 5),
    only="keras3",
)
layer("TernaryDense", ROWS, {"units": 4}, only="keras3")
for rank, array in BY_RANK.items():
    for kind in ("Max", "Average"):
        layer(f"Adaptive{kind}Pooling{rank}D", array, {"output_size": 2}, only="keras3")
