import numpy as np

from tests.runtime.ops.cases.convolution import single
from tests.runtime.ops.table import case, ints, normal, refusal

IMAGES = single(2, 5, 7, 3)
BYTES = np.random.default_rng(0).integers(0, 256, (2, 5, 7, 3), np.uint8)
COLORS = np.random.default_rng(0).permutation(72).reshape(2, 3, 4, 3).astype("float32") / 72
GREYS = np.array([[[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0], [0, 1, 1], [1, 0, 1]]], "float32")
MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
SIZES = [[3, 4], [11, 9], [1, 1]]
FILTERS = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]
BOXES = [[0.11, 0.21, 0.83, 0.93], [0.9, 0.8, 0.1, 0.3], [-0.21, 0.13, 1.27, 1.43]]
WARPS = [[0.9, 0.4, -6.3, -0.3, 1.2, 1.1, 0.01, 0.02], [3.1, 0, -9.2, 0.2, 4.3, -7.4, 0, 0]]
NONE_IN_TENSORFLOW = "TensorFlow has none"


def valued(each, because=NONE_IN_TENSORFLOW):
    return each.without("gradient", because=because)


def transposed(each):
    return each.without("tf_gradient", because=NONE_IN_TENSORFLOW)


CASES = [
    *[
        each
        for name in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic")
        for each in (
            *[case(name, IMAGES, size, **mode) for mode in MODES for size in SIZES],
            case(name, BYTES, ints([8, 3])),
            case(name, IMAGES[:0], [2, 2]),
            refusal(name, IMAGES, [0, 2]),
            refusal(name, IMAGES[0], [2, 2]),
            refusal(name, IMAGES, [2, 2], align_corners=True, half_pixel_centers=True),
        )
    ],
    case("ResizeBilinear", IMAGES.astype("float16"), [4, 9]).within(4e-3),
    transposed(case("ResizeBilinearGrad", single(2, 3, 9, 3), IMAGES, half_pixel_centers=True)),
    transposed(case("ResizeBicubicGrad", single(2, 3, 9, 3), IMAGES)),
    transposed(case("ResizeNearestNeighborGrad", normal(2, 3, 9, 3), [5, 7])),
    *[valued(case("ResizeArea", IMAGES, size, **mode)) for mode in MODES[:2] for size in SIZES],
    *[case("ScaleAndTranslate", IMAGES, [4, 9], [0.6, 1.4], [0.7, -0.4], kernel_type=name) for name in FILTERS],
    case("ScaleAndTranslate", BYTES, [2, 3], [0.4, 3 / 7], [0.0, 0.0], antialias=False),
    transposed(case("ScaleAndTranslateGrad", single(2, 4, 9, 3), IMAGES, [0.6, 1.4], [0.7, -0.4])),
    refusal("ScaleAndTranslate", IMAGES, [4, 9], [1.0, 1.0], [0.0, 0.0], kernel_type="sinc"),
    *[case("CropAndResize", IMAGES, BOXES, ints([1, 0, 1]), size, extrapolation_value=7.0) for size in SIZES],
    case("CropAndResize", IMAGES, BOXES, [1, 0, 1], [3, 4], method="nearest"),
    *[
        case("CropAndResize", BYTES / np.float32(255), np.float32(BOXES[:1]), [1], size).without(
            "second_order", "forward", because="the gradient in the boxes has none of its own, as in TensorFlow"
        )
        for size in ([2, 3], [1, 1])
    ],
    case("CropAndResize", BYTES, np.zeros((0, 4), "float32"), ints([]), [3, 4]).without(
        "gradient", because="there are no boxes"
    ),
    refusal("CropAndResize", IMAGES, BOXES, [1, 0, 2], [3, 4]),
    refusal("CropAndResize", IMAGES, BOXES, [1, 0, -1], [3, 4]),
    transposed(case("CropAndResizeGradImage", single(3, 3, 4, 3), BOXES, [1, 0, 1], [2, 5, 7, 3], T="float32")),
    valued(case("CropAndResizeGradBoxes", single(3, 3, 4, 3), IMAGES, BOXES, [1, 0, 1])),
    *[
        valued(
            case("ImageProjectiveTransformV3", IMAGES, WARPS, [6, 8], 2.5, interpolation=method, fill_mode=mode),
            because="TensorFlow's is an approximation",
        )
        for method in ("NEAREST", "BILINEAR")
        for mode in ("CONSTANT", "NEAREST", "REFLECT", "WRAP")
    ],
    case("ImageProjectiveTransformV3", BYTES, WARPS[:1], [6, 8], 2.5, interpolation="NEAREST"),
    case("ImageProjectiveTransformV2", IMAGES, [[1, 0, 1.5, 0, 1, -1, 0, 0]], [5, 7], interpolation="BILINEAR"),
    case("RGBToHSV", COLORS.astype("float64") + 0.1).within(1e-6),
    valued(case("RGBToHSV", GREYS), because="channels tie"),
    valued(case("HSVToRGB", COLORS)),
    refusal("RGBToHSV", COLORS[..., :2]),
    *[valued(case("AdjustHue", images, delta)) for images in (COLORS, GREYS) for delta in (0.3, -0.8)],
    *[valued(case("AdjustSaturation", images, scale)) for images in (COLORS, GREYS) for scale in (0.3, 2.0)],
    transposed(case("AdjustContrastv2", COLORS, 1.7)),
]

CASES += [
    case(
        name,
        normal(2, 6, 7, 2, dtype="float32"),
        [3, 4],
        np.float32([[0.3, -0.4], [1.2, 0.5]]) * (1 if normalized else 3),
        centered=centered,
        normalized=normalized,
        uniform_noise=False,
        noise="zero",
    ).without("gradient", because="TensorFlow lets none through")
    for name in ("ExtractGlimpse", "ExtractGlimpseV2")
    for centered in (False, True)
    for normalized in (False, True)
]
