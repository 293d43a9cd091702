"""Decoding and encoding image files. As in TensorFlow, a decoder goes by a file's contents and not by its own name."""

import contextlib
import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfio import dtypes
from tfio._extras import require
from tfio.dtypes import DType
from tfio.errors import InvalidArgumentError, OpError
from tfio.runtime.core import Array, Host, Shape, Spec, op
from tfio.runtime.ops.common import INDICES, check, scalar_shape
from tfio.runtime.ops.image import jpeg, png
from tfio.runtime.ops.image.sizes import check_pixels

# Pillow's name for each format, and how its files start. No other of Pillow's parsers sees untrusted bytes.
_FORMATS = {
    "Jpeg": rb"\xff\xd8\xff",
    "Png": rb"\x89PNG\r\n\x1a\n",
    "Gif": rb"GIF8",
    "Bmp": rb"BM",
    "WebP": rb"RIFF....WEBP",
}
_COMMON = ("Jpeg", "Png", "Gif")
_DECODE = "contents: string -> image: "


def _identify(contents: Array, formats: tuple[str, ...]) -> tuple[bytes, str]:
    check(contents.ndim == 0, "the contents must be one string")
    data = contents.item()
    for format in formats:
        if re.match(_FORMATS[format], data, re.DOTALL):
            return data, format
    raise InvalidArgumentError(f"the contents, which start {data[:8]!r}, are not {' or '.join(formats).upper()}")


def _open(data: bytes, format: str) -> Any:
    plugin = require(f"PIL.{format}ImagePlugin", "run", "Decoding images")
    image = getattr(plugin, f"{format}ImageFile")(io.BytesIO(data))
    check_pixels(image.height, image.width)
    return image


@contextlib.contextmanager
def _reporting_damage(format: str) -> Iterator[None]:
    try:
        yield
    except (OpError, MemoryError):
        raise
    except Exception as error:  # Pillow's parsers raise errors of many kinds
        raise InvalidArgumentError(f"the {format.upper()} data is damaged or cut short: {error}") from None


def _decode(contents: Array, formats: tuple[str, ...], channels: int, dtype: DType, **jpeg_options: Any) -> np.ndarray:
    """The pixels: [height, width, channels], after an axis of frames in the formats that can move."""
    check(channels in (0, 1, 3, 4), f"channels must be 0, 1, 3 or 4, not {channels}")
    data, format = _identify(contents, formats)
    with _reporting_damage(format):
        if format == "Png":
            depth = np.dtype(np.uint8 if dtype is dtypes.uint8 else np.uint16)
            pixels = png.decode(lambda: _open(data, format), data, channels, depth)
        elif format == "Jpeg":
            pixels = jpeg.decode(_open(data, format), data, channels, **jpeg_options)
        elif format == "Bmp":
            pixels = _bitmap(_open(data, format), channels)
        else:
            pixels = _frames(_open(data, format), channels)
    if dtype is dtypes.float32:
        return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)
    return pixels if pixels.dtype == dtype.numpy else pixels.astype(np.uint16) << 8


def _bitmap(image: Any, channels: int) -> np.ndarray:
    """TensorFlow takes a bitmap's bytes as they are: it ignores a palette, and a fourth byte is always alpha."""
    layout, *others = image.tile[0].args
    check(
        image.tile[0].codec_name == "raw" and layout in ("L", "P", "BGR", "BGRX", "BGRA"),
        "it must have 8, 24 or 32 bits a pixel",
    )
    if layout == "BGRX":
        rows = image.fp.getvalue()[image.tile[0].offset :]
        image = require("PIL.Image", "run", "Decoding images").frombytes(
            "RGBA", image.size, rows, "raw", "BGRA", *others
        )
    pixels = np.atleast_3d(np.asarray(image))
    if channels in (0, pixels.shape[-1]):
        return pixels
    check(channels > 1, "a colour bitmap cannot be decoded to one channel")
    color = np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))
    return color if channels == 3 else np.pad(color, [(0, 0), (0, 0), (0, 1)], constant_values=255)


def _frames(image: Any, channels: int) -> np.ndarray:
    stored = 4 if image.format == "WEBP" and (image.mode == "RGBA" or image.n_frames > 1) else 3
    check(channels in (0, stored), f"this {image.format} decodes to {stored} channels, not {channels}")
    frames = []
    for index in range(image.n_frames):
        image.seek(index)
        check_pixels(image.height, image.width, image.n_frames)
        rgba = np.asarray(image.convert("RGBA"))
        frames.append(rgba if stored == 4 else rgba[..., :3] * (rgba[..., 3:] > 0))
    return np.stack(frames)


def _still(pixels: np.ndarray) -> np.ndarray:
    check(pixels.ndim == 3 or len(pixels) == 1, f"the file has {len(pixels)} frames; use DecodeGif or DecodeImage")
    return pixels.reshape(pixels.shape[-3:])


def _still_shape(*inputs: Spec, channels: int, **attrs: Any) -> Shape:
    return None, None, channels or None


@op(_DECODE + "uint8", ignored=["acceptable_fraction"])
def DecodeJpeg(
    contents: Array,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    dct_method: str = "",
) -> Array:
    """The pixels of a JPEG, shrunk by `ratio`. With `channels=0` it keeps the file's own.

    What is missing from a recovered file is grey, where TensorFlow repeats the last row that it read.
    """
    options = {"ratio": ratio, "fancy_upscaling": fancy_upscaling, "try_recover_truncated": try_recover_truncated}
    return _still(_decode(contents, _COMMON, channels, dtypes.uint8, dct_method=dct_method, **options))


@op("contents: string, crop_window: int32 -> image: uint8", ignored=["acceptable_fraction"])
def DecodeAndCropJpeg(
    contents: Array,
    crop_window: Host,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    dct_method: str = "",
) -> Array:
    """The part [top, left, height, width] of what DecodeJpeg gives."""
    options = {"ratio": ratio, "fancy_upscaling": fancy_upscaling, "try_recover_truncated": try_recover_truncated}
    pixels = _decode(contents, ("Jpeg",), channels, dtypes.uint8, dct_method=dct_method, **options)
    top, left, height, width = window = crop_window.ravel().tolist()
    crop = pixels[top : top + height, left : left + width]
    check(min(window) >= 0 and crop.size and crop.shape[:2] == (height, width), f"{window} is not within the image")
    return crop


@op(_DECODE + "dtype", dtype=[dtypes.uint8, dtypes.uint16])
def DecodePng(contents: Array, *, channels: int = 0, dtype: DType = dtypes.uint8) -> Array:
    """The pixels of a PNG. With `channels=0` it keeps the file's own."""
    return _still(_decode(contents, _COMMON, channels, dtype))


@op(_DECODE + "uint8")
def DecodeBmp(contents: Array, *, channels: int = 0) -> Array:
    """The pixels of a BMP. With `channels=0` it keeps the file's own."""
    return _decode(contents, ("Bmp",), channels, dtypes.uint8)


for _op in (DecodeJpeg, DecodeAndCropJpeg, DecodePng, DecodeBmp):
    _op.no_grad().shape(_still_shape)


@op(_DECODE + "uint8")
def DecodeGif(contents: Array) -> Array:
    """The frames of a GIF, [frames, height, width, 3]."""
    pixels = _decode(contents, _COMMON, 3, dtypes.uint8)
    return pixels.reshape(-1, *pixels.shape[-3:])


DecodeGif.shape(lambda contents: (None, None, None, 3))


@op(_DECODE + "dtype", dtype=[dtypes.uint8])
def DecodeWebP(contents: Array, *, channels: int = 0, dtype: DType = dtypes.uint8) -> Array:
    """The frames of a WebP, [frames, height, width, channels]."""
    return _decode(contents, ("WebP",), channels, dtype)


DecodeWebP.shape(lambda contents, *, channels, dtype: (None, None, None, channels or None))


@op(_DECODE + "dtype", dtype=[dtypes.uint8, dtypes.uint16, dtypes.float32])
def DecodeImage(
    contents: Array, *, channels: int = 0, dtype: DType = dtypes.uint8, expand_animations: bool = True
) -> Array:
    """The pixels of a JPEG, PNG, GIF, BMP or WebP. Floats run from 0 to 1. Formats that can move gain an axis."""
    pixels = _decode(contents, tuple(_FORMATS), channels, dtype)
    return pixels[0] if pixels.ndim == 4 and not expand_animations else pixels


DecodeImage.shape(lambda contents, **attrs: None if attrs["expand_animations"] else _still_shape(**attrs))


@op("contents: string -> image_shape: output_type", output_type=INDICES)
def ExtractJpegShape(contents: Array, *, output_type: DType = dtypes.int32) -> Array:
    """A JPEG's height, width and channels, from its header."""
    with _reporting_damage("Jpeg"):
        header = _open(*_identify(contents, ("Jpeg",)))
    return header.height, header.width, len(header.layer)


ExtractJpegShape.shape(lambda contents, **attrs: (3,))


def _encode_jpeg(pixels: Array, quality: int, **options: Any) -> Array:
    check(pixels.ndim == 3 and pixels.shape[2] in (1, 3), "the image must be [height, width, 1 or 3]")
    check(0 <= quality <= 100, f"the quality must be from 0 to 100, not {quality}")
    image = require("PIL.Image", "run", "Encoding images").fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality, **options)
    return np.array(file.getvalue(), object)


@op("image: uint8 -> contents: string")
def EncodeJpeg(
    image: Array,
    *,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: bytes = b"",
) -> Array:
    """An image of one or three channels as a JPEG file."""
    check(format in ("", {(1,): "grayscale", (3,): "rgb"}.get(image.shape[2:])), f"the image is not {format!r}")
    check(density_unit in ("in", "cm"), f"the density unit {density_unit!r} is not 'in' or 'cm'")
    per_inch = 2.54 if density_unit == "cm" else 1
    return _encode_jpeg(
        image,
        quality,
        progressive=progressive,
        optimize=optimize_size,
        subsampling=-1 if chroma_downsampling else "4:4:4",
        dpi=(x_density * per_inch, y_density * per_inch),
        xmp=xmp_metadata,
    )


@op("images: uint8, quality: int32 -> contents: string")
def EncodeJpegVariableQuality(images: Array, quality: Host) -> Array:
    """An image of one or three channels as a JPEG file, with the quality as an input."""
    return _encode_jpeg(images, quality.item())


EncodeJpeg.shape(scalar_shape)
EncodeJpegVariableQuality.shape(scalar_shape)


@op("image: T -> contents: string", T=[dtypes.uint8, dtypes.uint16])
def EncodePng(image: Array, *, compression: int = -1) -> Array:
    """Each image, [height, width, channels] in the last three axes, as a PNG file."""
    check(image.ndim >= 3 and image.size, "the image must be [..., height, width, channels], and not empty")
    files = [png.encode(each, compression) for each in image.reshape(-1, *image.shape[-3:])]
    return np.array(files, object).reshape(image.shape[:-3])


EncodePng.shape(lambda image, **attrs: image.shape and image.shape[:-3])
