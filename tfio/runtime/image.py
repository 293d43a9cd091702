"""Image functions, with the names and arguments of `tf.image`. Images are [height, width, channels], or batches."""

import math
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.dtypes import as_dtype
from tfio.runtime.core import Op, Tensor, ops
from tfio.runtime.ops.common import check
from tfio.runtime.tensors import convert_to_tensor

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "convert_image_dtype",
    "crop_and_resize",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "encode_jpeg",
    "encode_png",
    "extract_patches",
    "flip_left_right",
    "flip_up_down",
    "hsv_to_rgb",
    "non_max_suppression",
    "non_max_suppression_with_scores",
    "resize",
    "rgb_to_grayscale",
    "rgb_to_hsv",
]

Name = str | None

_FILTERS = {"bilinear": "triangle", "bicubic": "keyscubic"}
_METHODS = ("bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic")


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: Name = None,
    expand_animations: bool = True,
) -> Tensor:
    """The pixels of a JPEG, PNG, GIF, BMP or WebP file. GIF and WebP have an axis of frames, if animations expand."""
    dtype = as_dtype(dtype)
    stored = dtype if dtype in (dtypes.uint8, dtypes.uint16, dtypes.float32) else dtypes.uint16
    pixels = ops.DecodeImage(contents, channels=channels, dtype=stored, expand_animations=expand_animations, name=name)
    return convert_image_dtype(pixels, dtype)


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: Name = None,
) -> Tensor:
    """The pixels of a JPEG file, shrunk by `ratio`."""
    attrs = {"fancy_upscaling": fancy_upscaling, "try_recover_truncated": try_recover_truncated}
    return ops.DecodeJpeg(contents, channels=channels, ratio=ratio, dct_method=dct_method, name=name, **attrs)


def decode_png(contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: Name = None) -> Tensor:
    """The pixels of a PNG file."""
    return ops.DecodePng(contents, channels=channels, dtype=dtype, name=name)


def encode_jpeg(image: Any, format: str = "", quality: int = 95, *, name: Name = None, **options: Any) -> Tensor:
    """A uint8 image as a JPEG file. The options are the other attributes of EncodeJpeg."""
    return ops.EncodeJpeg(image, format=format, quality=quality, name=name, **options)


def encode_png(image: Any, compression: int = -1, name: Name = None) -> Tensor:
    """A uint8 or uint16 image as a PNG file."""
    return ops.EncodePng(image, compression=compression, name=name)


def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False, name: Name = None) -> Tensor:
    """Change an image's type and scale: floats run from 0 to 1, and integers up to their largest value."""
    image, dtype = convert_to_tensor(image), as_dtype(dtype)
    check(all(t.is_floating or t.is_integer for t in (image.dtype, dtype)), "images must be of floats or integers")
    if image.dtype is dtype:
        return image
    old, new = (np.iinfo(t.numpy).max if t.is_integer else 0 for t in (image.dtype, dtype))
    if not new:
        floats = ops.Cast(image, DstT=dtype, name=name)
        return floats * (1 / old) if old else floats
    if not old:
        image = image * (new + 0.5)
    elif old > new:
        image = image // ((old + 1) // (new + 1))
    if saturate:
        lowest = max(np.iinfo(dtype.numpy).min, np.iinfo(image.dtype.numpy).min if old else -math.inf)
        highest = min(new, old) if old else np.nextafter(image.dtype.numpy.type(new + 1), image.dtype.numpy.type(0))
        image = ops.ClipByValue(image, lowest, highest)
    image = ops.Cast(image, DstT=dtype, name=name)
    return image * ((new + 1) // (old + 1)) if 0 < old < new else image


def resize(
    images: Any,
    size: Any,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: Name = None,
) -> Tensor:
    """Resize to [height, width], or to fit within it. The result is float32, except by the method "nearest"."""
    images, size = convert_to_tensor(images), convert_to_tensor(size)
    check(method in _METHODS, f"the method {method!r} is not one of {', '.join(_METHODS)}")
    if images.ndim == 3:
        return ops.Squeeze(resize(images[None], size, method, preserve_aspect_ratio, antialias), axis=[0], name=name)
    if preserve_aspect_ratio:
        fitted = ops.Min(_floats(size) / _floats(ops.Shape(images)[1:3]), 0) * _floats(ops.Shape(images)[1:3])
        size = ops.Cast(ops.Round(fitted), DstT=dtypes.int32)
    if method == "area":
        return ops.ResizeArea(images, size, name=name)
    if method == "nearest":
        return ops.ResizeNearestNeighbor(images, size, half_pixel_centers=True, name=name)
    if method in _FILTERS and not antialias:
        op = ops.ResizeBilinear if method == "bilinear" else ops.ResizeBicubic
        return op(images, size, half_pixel_centers=True, name=name)
    scale, kernel = _floats(size) / _floats(ops.Shape(images)[1:3]), _FILTERS.get(method, method)
    return ops.ScaleAndTranslate(images, size, scale, [0, 0], kernel_type=kernel, antialias=antialias, name=name)


def _floats(x: Tensor) -> Tensor:
    return ops.Cast(x, DstT=dtypes.float32)


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: Name = None,
) -> Tensor:
    """Cut boxes, [y1, x1, y2, x2] as fractions, out of a batch of images, and bring them to one size."""
    attrs = {"method": method, "extrapolation_value": extrapolation_value}
    return ops.CropAndResize(image, boxes, box_indices, crop_size, name=name, **attrs)


def extract_patches(images: Any, sizes: Any, strides: Any, rates: Any, padding: str, name: Name = None) -> Tensor:
    """Each window of a batch of images, flattened along the last axis."""
    return ops.ExtractImagePatches(images, ksizes=sizes, strides=strides, rates=rates, padding=padding, name=name)


def flip_left_right(image: Any) -> Tensor:
    """Mirror along the width."""
    return ops.ReverseV2(image, [-2])


def flip_up_down(image: Any) -> Tensor:
    """Mirror along the height."""
    return ops.ReverseV2(image, [-3])


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: Name = None,
) -> Tensor:
    """The indices of the boxes that no better chosen box overlaps by more than the threshold, best first."""
    return ops.NonMaxSuppressionV3(boxes, scores, max_output_size, iou_threshold, score_threshold, name=name)


def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
    name: Name = None,
) -> tuple[Tensor, Tensor]:
    """The chosen indices and their scores. A positive sigma lowers the scores of overlapping boxes, and keeps them."""
    thresholds = iou_threshold, score_threshold, soft_nms_sigma
    return ops.NonMaxSuppressionV5(boxes, scores, max_output_size, *thresholds, name=name)[:2]


def rgb_to_hsv(images: Any, name: Name = None) -> Tensor:
    """Convert float images to hue, saturation and value, each from 0 to 1."""
    return ops.RGBToHSV(images, name=name)


def hsv_to_rgb(images: Any, name: Name = None) -> Tensor:
    """The reverse of `rgb_to_hsv`."""
    return ops.HSVToRGB(images, name=name)


def rgb_to_grayscale(images: Any, name: Name = None) -> Tensor:
    """The brightness of RGB images, as one channel of the same type."""
    images = convert_to_tensor(images)
    grey = ops.Sum(convert_image_dtype(images, dtypes.float32) * [0.2989, 0.5870, 0.1140], -1, keep_dims=True)
    return convert_image_dtype(grey, images.dtype, name=name)


def _adjust(op: Op, images: Any, amount: Any, name: Name) -> Tensor:
    images = convert_to_tensor(images)
    adjusted = op(convert_image_dtype(images, dtypes.float32), amount, name=name)
    return convert_image_dtype(adjusted, images.dtype, saturate=True)


def adjust_brightness(image: Any, delta: Any) -> Tensor:
    """Add `delta`, on the scale from 0 to 1."""
    return _adjust(ops.AddV2, image, delta, None)


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    """Scale each pixel's distance from the mean of its image and channel."""
    return _adjust(ops.AdjustContrastv2, images, contrast_factor, None)


def adjust_hue(image: Any, delta: Any, name: Name = None) -> Tensor:
    """Turn the hue by a fraction of the circle."""
    return _adjust(ops.AdjustHue, image, delta, name)


def adjust_saturation(image: Any, saturation_factor: Any, name: Name = None) -> Tensor:
    """Multiply the saturation."""
    return _adjust(ops.AdjustSaturation, image, saturation_factor, name)
