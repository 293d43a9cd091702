"""PNG with TensorFlow's conversions between channel counts, and with 16-bit colour, which Pillow does not hold."""

import struct
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tfio.runtime.ops.common import check

_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels
_BIT_DEPTH = 24  # where the header holds it
_LUMA = (9797, 19234, 3737)  # libpng's weights for red, green and blue, out of 2 ** 15


def decode(reopen: Callable[[], Any], data: bytes, channels: int, dtype: np.dtype) -> np.ndarray:
    """The pixels, [height, width, channels], as uint8 or uint16. `reopen` opens the file `data` with Pillow."""
    pixels, stored_channels = _stored(reopen)
    channels = channels or stored_channels
    opaque = (1 << data[_BIT_DEPTH]) - 1  # TensorFlow does not scale this up for files of fewer than 8 bits
    has_alpha = pixels.shape[-1] % 2 == 0
    color = pixels[..., : pixels.shape[-1] - has_alpha]
    if channels >= 3:
        color = np.broadcast_to(color, (*color.shape[:2], 3))
    elif color.shape[-1] == 3:
        rounding = 1 << 14 if pixels.dtype == np.uint16 else 0
        color = ((color @ np.array(_LUMA, np.uint32) + rounding) >> 15).astype(pixels.dtype)[..., None]
    if channels % 2 == 0:
        color = np.dstack([color, pixels[..., -1] if has_alpha else np.full(color.shape[:2], opaque, pixels.dtype)])
    if color.dtype == dtype:
        return np.ascontiguousarray(color)
    return color.astype(np.uint16) * 257 if dtype == np.uint16 else (color >> 8).astype(np.uint8)


def _stored(reopen: Callable[[], Any]) -> tuple[np.ndarray, int]:
    """The pixels at their own depth, with any transparency as a channel, and how many channels to give by default."""
    image = reopen()
    layout, key = image.tile[0].args, image.info.get("transparency")

    def unpacked_as(layout: str) -> np.ndarray:
        again = reopen()
        again.tile = [tile._replace(args=layout) for tile in again.tile]
        return np.asarray(again)

    if image.mode == "P":
        pixels = np.asarray(image.convert("RGB" if key is None else "RGBA"))
        return pixels, pixels.shape[-1]
    if layout == "LA;16B":
        pixels = unpacked_as("RGBA").view(">u2").astype(np.uint16)
    elif layout in ("RGB;16B", "RGBA;16B"):  # Pillow keeps the high bytes, so reading as little-endian gives the low
        pixels = np.asarray(image).astype(np.uint16) << 8 | unpacked_as(layout.replace("16B", "16L"))
    else:
        pixels = np.atleast_3d(np.asarray(image.convert("L") if image.mode == "1" else image))
    if key is None:
        return pixels, pixels.shape[-1]
    alpha = (pixels != key).any(-1).astype(pixels.dtype) * np.iinfo(pixels.dtype).max
    return np.dstack([pixels, alpha]), pixels.shape[-1]


def encode(pixels: np.ndarray, compression: int) -> bytes:
    """A file that holds these uint8 or uint16 pixels, [height, width, channels]."""
    height, width, channels = pixels.shape
    check(pixels.size and channels in _COLOR_TYPES, "an image must have pixels, and from 1 to 4 channels")
    check(-1 <= compression <= 9, f"the compression must be from -1 to 9, not {compression}")
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    differences = np.diff(rows, axis=0, prepend=np.uint8(0))
    filtered = np.pad(differences, [(0, 0), (1, 0)], constant_values=2)  # each row starts with its filter: 2 is "up"
    chunks = [
        b"IHDR" + struct.pack(">IIBBxxx", width, height, 8 * pixels.itemsize, _COLOR_TYPES[channels]),
        b"IDAT" + zlib.compress(filtered.tobytes(), compression),
        b"IEND",
    ]
    framed = [struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
