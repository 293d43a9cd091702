import numpy as np

from tests.runtime.ops.cases.convolution import channels_first, single
from tests.runtime.ops.table import case, normal, program, refusal

OVERLAPPING = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}
SPARSE = {"ksize": [1, 2, 2, 1], "strides": [1, 3, 3, 1], "padding": "VALID"}
OVERSIZED = {"ksize": [1, 9, 12, 1], "strides": [1, 1, 2, 1], "padding": "SAME"}
VOLUME = {"ksize": [1, 2, 3, 2, 1], "strides": [1, 2, 1, 2, 1], "padding": "SAME"}
EXPLICIT = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": "EXPLICIT"}


def distinct(*shape, dtype="float64"):
    """Values far enough apart that a small step leaves the same ones largest."""
    size = int(np.prod(shape))
    return (np.random.default_rng(size).permutation(size).reshape(shape) / 8 - 5).astype(dtype)


def gradient_op(pool, name, x, grad, attrs):
    def function(ops, x, grad):
        return getattr(ops, name)(x, getattr(ops, pool)(x, **attrs), grad, **attrs)

    function.__name__ = name
    return program(x, grad)(function)


CASES = [
    *[
        each
        for name in ("MaxPool", "AvgPool")
        for each in (
            *[case(name, distinct(2, 5, 6, 3), **attrs) for attrs in (OVERLAPPING, SPARSE, OVERSIZED)],
            case(name, distinct(1, 5, 4, 2, dtype="float16"), **OVERLAPPING),
            case(name, normal(0, 5, 4, 2), **OVERLAPPING),
            channels_first(name, distinct(2, 3, 5, 6), **OVERLAPPING),
            case(f"{name}3D", distinct(2, 3, 4, 5, 2, dtype="float32"), **VOLUME),
            channels_first(f"{name}3D", distinct(1, 2, 3, 4, 5, dtype="float32"), **VOLUME),
            refusal(name, normal(5, 6, 3), **SPARSE),
            refusal(name, normal(2, 5, 6, 3), ksize=[2, 1, 1, 1], strides=[1, 1, 1, 1], padding="SAME"),
            refusal(name, normal(2, 5, 6, 3), ksize=[1, 0, 1, 1], strides=[1, 1, 1, 1], padding="SAME"),
        )
    ],
    case("MaxPool", normal(1, 5, 4, 2, dtype="int32"), **OVERLAPPING),
    case("MaxPool", distinct(1, 5, 6, 2), explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0], **EXPLICIT).without(
        "values", "tf_gradient", because="TensorFlow has no CPU kernel for it"
    ),
    case("MaxPool", distinct(1, 2, 2, 6), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID").without(
        "gradient", because="TensorFlow has none"
    ),
    gradient_op("MaxPool", "MaxPoolGrad", np.zeros((1, 5, 6, 2)), normal(1, 3, 6, 2), OVERLAPPING).without(
        "gradient", because="every element ties"
    ),
    gradient_op("MaxPool", "MaxPoolGrad", distinct(1, 5, 6, 2), normal(1, 3, 6, 2), OVERLAPPING),
    gradient_op("MaxPool", "MaxPoolGradGrad", distinct(1, 5, 6, 2), normal(1, 5, 6, 2), OVERLAPPING),
    gradient_op("MaxPool3D", "MaxPool3DGrad", distinct(1, 3, 4, 5, 2, dtype="f4"), single(1, 2, 4, 3, 2), VOLUME),
    gradient_op("MaxPool3D", "MaxPool3DGradGrad", distinct(1, 3, 4, 5, 2, dtype="f4"), single(1, 3, 4, 5, 2), VOLUME),
    case("AvgPoolGrad", [1, 5, 6, 2], normal(1, 3, 6, 2), **OVERLAPPING),
    case("AvgPool3DGrad", [1, 3, 4, 5, 2], single(1, 2, 4, 3, 2), **VOLUME),
]

DILATION = {"strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1], "padding": "SAME"}
PATCHES = {"ksizes": [1, 3, 2, 1], **DILATION}
FIRST_ORDER = "second_order", "forward"

CASES += [
    case("ExtractImagePatches", normal(2, 5, 6, 3), **PATCHES),
    case("ExtractImagePatches", normal(2, 5, 6, 3, dtype="int8"), **PATCHES | {"padding": "VALID"}),
    case(
        "ExtractVolumePatches", single(2, 3, 4, 5, 2), ksizes=[1, 2, 3, 2, 1], strides=[1, 2, 1, 2, 1], padding="SAME"
    ),
    case("Dilation2D", normal(2, 5, 6, 3), normal(3, 2, 3), **DILATION).without(
        *FIRST_ORDER, because="its gradients have none of their own, as in TensorFlow"
    ),
    case("Dilation2D", normal(2, 5, 6, 3, dtype="int32"), normal(3, 2, 3, dtype="int32"), **DILATION),
    refusal("Dilation2D", normal(2, 5, 6, 3), normal(3, 2, 1), **DILATION),
    *[
        case(
            f"Dilation2DBackprop{name}", np.ones((1, 5, 6, 3)), np.ones((3, 2, 3)), normal(1, 3, 6, 3), **DILATION
        ).without("gradient", because="TensorFlow has none")
        for name in ("Input", "Filter")
    ],
    case("LRN", single(2, 2, 3, 7), depth_radius=2, bias=2.0, alpha=0.3, beta=0.75),
    case("LRN", single(1, 2, 3, 4)),
    case("LRNGrad", single(1, 2, 3, 4), single(1, 2, 3, 4, seed=1), single(1, 2, 3, 4, seed=2), depth_radius=1).without(
        "tf_gradient", because="TensorFlow has none"
    ),
]

CASES += [
    case(
        f"Fractional{kind}Pool",
        normal(2, 9, 8, 2),
        pooling_ratio=[1, 1.7, ratio, 1],
        deterministic=True,
        seed=3,
        **attrs,
    ).without("second_order", "forward", because="its gradient has none of its own, as in TensorFlow")
    for kind in ("Max", "Avg")
    for ratio, attrs in [(2, {}), (1.5, {"overlapping": True}), (2.5, {"pseudo_random": True})]
]
CELL = normal(1, 3, 3, 2)
CASES += [
    each.without("gradient", because="TensorFlow has none")
    for each in (
        case("FractionalMaxPoolGrad", CELL, CELL.max((1, 2), keepdims=True), normal(1, 1, 1, 2), [0, 3], [0, 3]),
        case("FractionalAvgPoolGrad", [1, 3, 3, 2], normal(1, 2, 1, 2), [0, 1, 3], [0, 3]),
    )
]
