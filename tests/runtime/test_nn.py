"""`nn`, `losses` and `image` against their namesakes in TensorFlow and Keras."""

import importlib
import inspect

import numpy as np
import pytest

from tests.runtime.ops.cases.detection import BOXES, SCORES
from tests.runtime.ops.cases.images import BYTES, COLORS
from tests.runtime.ops.table import assert_same, ints, normal
from tfio import runtime as rt
from tfio.errors import InvalidArgumentError
from tfio.runtime import image, losses, nn
from tfio.runtime.core import nest


def f(*shape, seed=0):
    return normal(*shape, dtype="float32", seed=seed)


def call(name, *args, **kwargs):
    return pytest.param(name, args, kwargs, id=name)


X, SEQUENCES, IMAGES, VOLUMES = f(4, 3), f(2, 9, 3), f(2, 7, 8, 3), f(2, 4, 5, 6, 3)
CHANCES = np.exp(X) / np.exp(X).sum(-1, keepdims=True)
CLASSES = ints([2, 0, 1, 1])
ONE_HOT = np.eye(3, dtype="float32")[CLASSES]
PAIRS = [[0, 0], [1, 2], [0, 1], [0, 0]]

CALLS = [
    *[call(f"nn.{name}", X) for name in ("relu", "relu6", "elu", "selu", "gelu", "silu", "swish", "sigmoid", "tanh")],
    *[call(f"nn.{name}", X) for name in ("softplus", "softsign", "softmax", "l2_loss", "l2_normalize", "top_k")],
    call("nn.leaky_relu", ints([-3, 2]), alpha=0.1),
    call("nn.gelu", X, approximate=True),
    call("nn.softmax", IMAGES, axis=1),
    call("nn.log_softmax", IMAGES, axis=-3),
    call("nn.bias_add", SEQUENCES, f(9), "NCW"),
    call("nn.softmax_cross_entropy_with_logits", ONE_HOT, X),
    call("nn.softmax_cross_entropy_with_logits", ONE_HOT.T, X.T, axis=0),
    call("nn.sparse_softmax_cross_entropy_with_logits", CLASSES, X),
    call("nn.sparse_softmax_cross_entropy_with_logits", CLASSES.reshape(2, 2), X.reshape(2, 2, 3)),
    call("nn.sigmoid_cross_entropy_with_logits", CHANCES, X * 50),
    call("nn.weighted_cross_entropy_with_logits", ONE_HOT, X, 3.0),
    call("nn.l2_normalize", X, axis=1),
    call("nn.moments", IMAGES, [0, 1, 2]),
    call("nn.moments", IMAGES.astype("float16"), [-1], keepdims=True),
    call("nn.batch_normalization", X, f(3), abs(f(3)), f(3, seed=1), f(3, seed=2), 1e-3),
    call("nn.batch_normalization", X, f(3), abs(f(3)), None, None, 1e-3),
    call("nn.local_response_normalization", IMAGES, 1, alpha=0.1),
    call("nn.embedding_lookup", X, ints([[3, 0], [1, 1]]), max_norm=1.5),
    call("nn.in_top_k", CLASSES, X, 2),
    call("nn.conv1d", SEQUENCES, f(3, 3, 2), 2, "SAME"),
    call("nn.conv1d", SEQUENCES, f(3, 3, 2), [1, 1, 1], "VALID", dilations=2),
    call("nn.conv2d", IMAGES, f(3, 2, 3, 4), [2, 1], PAIRS),
    call("nn.conv3d", VOLUMES, f(2, 2, 2, 3, 4), [1, 1, 2, 1, 1], "SAME"),
    call("nn.convolution", IMAGES, f(3, 2, 3, 4), padding="SAME", dilations=[2, 3]),
    call("nn.conv1d_transpose", SEQUENCES, f(3, 2, 3), [2, 18, 2], 2),
    call("nn.conv2d_transpose", IMAGES, f(3, 3, 2, 3), [2, 14, 15, 2], 2),
    call("nn.conv3d_transpose", VOLUMES, f(2, 2, 2, 1, 3), [2, 8, 10, 12, 1], 2),
    call("nn.depthwise_conv2d", IMAGES, f(3, 3, 3, 2), [1, 1, 1, 1], "SAME", dilations=[2, 2]),
    call("nn.separable_conv2d", IMAGES, f(3, 3, 3, 2), f(1, 1, 6, 4), [1, 2, 2, 1], "VALID"),
    *[
        call(f"nn.{kind}_pool{suffix}", x, 3, 2, "SAME")
        for kind in ("max", "avg")
        for suffix, x in [("", SEQUENCES), ("1d", SEQUENCES), ("2d", IMAGES), ("3d", VOLUMES)]
    ],
    call("nn.max_pool2d", IMAGES, 3, 2, PAIRS),
    *[call(f"losses.{name}", ONE_HOT, X) for name in ("mean_squared_error", "mean_absolute_error", "huber")],
    call("losses.mean_squared_error", X[:, 1], X[:, :1]),
    *[
        call(f"losses.{name}", labels, X)
        for name in ("hinge", "squared_hinge")
        for labels in (ONE_HOT, ONE_HOT.astype("int32"), 2 * ONE_HOT - 1, np.sign(X) * ONE_HOT)
    ],
    call("losses.categorical_hinge", ONE_HOT, X),
    *[
        each
        for name in ("binary_crossentropy", "categorical_crossentropy")
        for each in (
            call(f"losses.{name}", ONE_HOT, CHANCES),
            call(f"losses.{name}", ONE_HOT, X, from_logits=True, label_smoothing=0.2),
        )
    ],
    call("losses.sparse_categorical_crossentropy", CLASSES[:, None], CHANCES),
    call("losses.sparse_categorical_crossentropy", CLASSES, X, True, label_smoothing=0.2),
    call("losses.sparse_categorical_crossentropy", CLASSES - 1, X, from_logits=True, ignore_class=-1),
    *[
        call("image.resize", BYTES, [3, 10], method, antialias=antialias)
        for method in ("bilinear", "nearest", "bicubic", "area", "lanczos3", "gaussian")
        for antialias in (False, True)
    ],
    call("image.resize", BYTES[0], [20, 12], preserve_aspect_ratio=True),
    *[call("image.convert_image_dtype", BYTES, dtype) for dtype in ("float32", "uint16", "int8")],
    *[call("image.convert_image_dtype", COLORS * 2 - 0.5, dtype, saturate=True) for dtype in ("uint8", "int16")],
    call("image.crop_and_resize", IMAGES, BOXES[:2], [1, 0], [3, 3]),
    call("image.extract_patches", IMAGES, [1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "SAME"),
    *[call(f"image.{name}", COLORS) for name in ("flip_left_right", "flip_up_down", "rgb_to_hsv", "hsv_to_rgb")],
    call("image.rgb_to_grayscale", BYTES),
    call("image.non_max_suppression", BOXES, SCORES, 10),
    call("image.non_max_suppression_with_scores", BOXES, SCORES, 10, soft_nms_sigma=0.5),
    call("image.adjust_brightness", BYTES, 0.3),
    *[call(f"image.adjust_{name}", COLORS, 0.3) for name in ("contrast", "hue", "saturation")],
]


def ours(name):
    module, function = name.split(".")
    return getattr(importlib.import_module(f"tfio.runtime.{module}"), function)


def theirs(tf, name):
    module, function = name.split(".")
    return getattr(importlib.import_module("keras").losses if module == "losses" else getattr(tf, module), function)


def flat(result):
    return nest.flatten(result)[0]


@pytest.mark.parametrize(("name", "args", "kwargs"), CALLS)
def test_result_is_tensorflows(tf, name, args, kwargs):
    tensors = [tf.constant(x) if isinstance(x, np.ndarray) else x for x in args]
    assert_same(flat(ours(name)(*args, **kwargs)), flat(theirs(tf, name)(*tensors, **kwargs)))


@pytest.mark.parametrize(("name", "args", "kwargs"), CALLS)
def test_tracing_with_unknown_sizes_gives_the_same(name, args, kwargs):
    first, *rest = args
    spec = rt.TensorSpec([None] * first.ndim, first.dtype)
    traced = rt.function(lambda x: ours(name)(x, *rest, **kwargs), [spec])
    assert_same(flat(traced(first)), flat(ours(name)(*args, **kwargs)))


@pytest.mark.parametrize("module", [nn, losses, image])
def test_arguments_are_tensorflows(tf, module):
    for function in set(module.__all__) - {"encode_jpeg"}:  # which takes its rarer options by keyword alone
        name = f"{module.__name__.rpartition('.')[2]}.{function}"
        expected = [each for each in inspect.signature(theirs(tf, name)).parameters if each != "dim"]  # deprecated
        assert list(inspect.signature(ours(name)).parameters) == expected, name


def test_hinge_reads_zero_labels_as_minus_one():
    for labels in ([[0, 1]], [[-1, 1]]):
        assert float(losses.hinge(labels, [[0.5, 0.25]])[0]) == (1.5 + 0.75) / 2
        assert float(losses.squared_hinge(labels, [[0.5, 0.25]])[0]) == (1.5**2 + 0.75**2) / 2


def test_labels_that_would_only_broadcast_are_refused():
    with pytest.raises(InvalidArgumentError):
        losses.categorical_crossentropy(CLASSES[:, None], CHANCES)


def test_channels_first_matches_channels_last():
    filters = f(3, 3, 2)
    first = nn.conv1d(SEQUENCES.swapaxes(1, 2), filters, 2, "SAME", "NCW")
    assert_same([first.numpy().swapaxes(1, 2)], [nn.conv1d(SEQUENCES, filters, 2, "SAME")])


def test_dropout_zeroes_its_share_and_keeps_the_mean():
    dropped = nn.dropout(np.ones((4000, 3), "float32"), 0.75, noise_shape=[None, 1], seed=1).numpy()
    assert set(map(tuple, dropped)) == {(0, 0, 0), (4, 4, 4)}
    assert dropped.mean() == pytest.approx(1, abs=0.1)


def test_files_round_trip():
    pytest.importorskip("PIL")
    assert_same([image.decode_png(image.encode_png(BYTES[0]))], [BYTES[0]])
    assert_same([image.decode_image(image.encode_png(BYTES[0]), dtype="float64")], [BYTES[0] / 255])
    grey = np.full((8, 8, 3), 100, np.uint8)
    assert_same([image.decode_jpeg(image.encode_jpeg(grey), ratio=2)], [grey[:4, :4]])
