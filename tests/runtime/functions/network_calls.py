"""Calls of the functions of `nn`, `losses` and `image`."""

import numpy as np

from tests.runtime.functions.calls import call, calls_in
from tests.runtime.ops.cases.convolution import single
from tests.runtime.ops.cases.detection import BOXES, SCORES
from tests.runtime.ops.cases.images import BYTES, COLORS
from tests.runtime.ops.table import ints

X, SEQUENCES, IMAGES, VOLUMES = single(4, 3), single(2, 9, 3), single(2, 7, 8, 3), single(2, 4, 5, 6, 3)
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
    call("nn.bias_add", SEQUENCES, single(9), "NCW"),
    call("nn.softmax_cross_entropy_with_logits", ONE_HOT, X),
    call("nn.softmax_cross_entropy_with_logits", ONE_HOT.T, X.T, axis=0),
    call("nn.sparse_softmax_cross_entropy_with_logits", CLASSES, X),
    call("nn.sparse_softmax_cross_entropy_with_logits", CLASSES.reshape(2, 2), X.reshape(2, 2, 3)),
    call("nn.sigmoid_cross_entropy_with_logits", CHANCES, X * 50),
    call("nn.weighted_cross_entropy_with_logits", ONE_HOT, X, 3.0),
    call("nn.l2_normalize", X, axis=1),
    call("nn.moments", IMAGES, [0, 1, 2]),
    call("nn.moments", IMAGES.astype("float16"), [-1], keepdims=True),
    call("nn.batch_normalization", X, single(3), abs(single(3)), single(3, seed=1), single(3, seed=2), 1e-3),
    call("nn.batch_normalization", X, single(3), abs(single(3)), None, None, 1e-3),
    call("nn.local_response_normalization", IMAGES, 1, alpha=0.1),
    call("nn.embedding_lookup", X, ints([[3, 0], [1, 1]]), max_norm=1.5),
    call("nn.in_top_k", CLASSES, X, 2),
    call("nn.conv1d", SEQUENCES, single(3, 3, 2), 2, "SAME"),
    call("nn.conv1d", SEQUENCES, single(3, 3, 2), [1, 1, 1], "VALID", dilations=2),
    call("nn.conv2d", IMAGES, single(3, 2, 3, 4), [2, 1], PAIRS),
    call("nn.conv3d", VOLUMES, single(2, 2, 2, 3, 4), [1, 1, 2, 1, 1], "SAME"),
    call("nn.convolution", IMAGES, single(3, 2, 3, 4), padding="SAME", dilations=[2, 3]),
    call("nn.conv1d_transpose", SEQUENCES, single(3, 2, 3), [2, 18, 2], 2),
    call("nn.conv2d_transpose", IMAGES, single(3, 3, 2, 3), [2, 14, 15, 2], 2),
    call("nn.conv3d_transpose", VOLUMES, single(2, 2, 2, 1, 3), [2, 8, 10, 12, 1], 2),
    call("nn.depthwise_conv2d", IMAGES, single(3, 3, 3, 2), [1, 1, 1, 1], "SAME", dilations=[2, 2]),
    call("nn.separable_conv2d", IMAGES, single(3, 3, 3, 2), single(1, 1, 6, 4), [1, 2, 2, 1], "VALID"),
    *[
        call(f"nn.{kind}_pool{suffix}", x, 3, 2, "SAME")
        for kind in ("max", "avg")
        for suffix, x in [("", SEQUENCES), ("1d", SEQUENCES), ("2d", IMAGES), ("3d", VOLUMES)]
    ],
    call("nn.max_pool2d", IMAGES, 3, 2, PAIRS),
    *[call(f"losses.{name}", ONE_HOT, X) for name in ("mean_squared_error", "mean_absolute_error", "huber")],
    call("losses.mean_squared_error", X[:, 1], X[:, :1].tolist()),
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
    call("nn.crelu", X),
    call("nn.log_poisson_loss", abs(X) * 3, X, True),
    call("nn.space_to_depth", IMAGES[:, :6], 2),
    call("nn.depth_to_space", single(1, 2, 3, 4), 2),
    call("nn.atrous_conv2d", IMAGES, single(3, 2, 3, 4), 2, "SAME"),
    call("nn.conv_transpose", SEQUENCES, single(3, 2, 3), [2, 18, 2], 2),
    *calls_in("nn", "dilation2d erosion2d", IMAGES, single(2, 3, 3), [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1]),
    call("nn.max_pool_with_argmax", IMAGES, 2, 2, "SAME"),
    *calls_in(
        "losses", "mean_absolute_percentage_error mean_squared_logarithmic_error log_cosh cosine_similarity", CHANCES, X
    ),
    *calls_in("losses", "poisson kl_divergence", ONE_HOT, CHANCES),
    *[
        each
        for x in (IMAGES, BYTES[0])
        for each in (
            *calls_in("image", "transpose per_image_standardization", x),
            *[call("image.rot90", x, k) for k in range(4)],
            call("image.crop_to_bounding_box", x, 1, 2, 3, 4),
            call("image.pad_to_bounding_box", x, 1, 2, 9, 11),
            call("image.central_crop", x, 0.4),
            *calls_in("image", "resize_with_crop_or_pad resize_with_pad", x, 4, 11),
            call("image.grayscale_to_rgb", x[..., :1]),
            call("image.psnr", x, x[..., ::-1], 255),
        )
    ],
    call("image.total_variation", IMAGES),
    call("image.adjust_gamma", BYTES, 0.5, 1.1),
    call("image.combined_non_max_suppression", BOXES[None, :, None], SCORES[None, :, None], 3, 4),
]
