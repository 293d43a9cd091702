"""Decoding JPEG to the very pixels that TensorFlow gives.

Both use libjpeg-turbo, but TensorFlow's default pairs the fast inverse DCT with smooth ("fancy") upsampling of the
colour planes, and Pillow offers those only apart. So Pillow decodes with the fast DCT and repeats each colour sample;
this module takes the samples back out, and upsamples and converts them in libjpeg's integer arithmetic.
"""

from typing import Any

import numpy as np

from tfio._extras import require
from tfio.errors import UnimplementedError
from tfio.runtime.ops.common import check

_END_OF_IMAGE = b"\xff\xd9"


def decode(
    header: Any,
    data: bytes,
    channels: int,
    *,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    dct_method: str = "",
) -> np.ndarray:
    """The pixels, [height, width, channels], of the file `data` that Pillow has opened as `header`."""
    check(ratio in (1, 2, 4, 8), f"the ratio must be 1, 2, 4 or 8, not {ratio}")
    check(dct_method in ("", "INTEGER_FAST", "INTEGER_ACCURATE"), f"there is no DCT method {dct_method!r}")
    channels = channels or min(len(header.layer), 3)
    check(channels in (1, 3), f"a JPEG decodes to 1 or 3 channels, not {channels}")
    fast = dct_method != "INTEGER_ACCURATE"
    size = [-(-side // ratio) for side in header.size]
    data += _END_OF_IMAGE * try_recover_truncated

    def pixels(mode: str) -> np.ndarray:
        image = require("PIL.Image", "run", "Decoding images").frombytes(
            mode, size, data, "jpeg", mode, "", ratio, fast
        )
        return np.atleast_3d(np.asarray(image))

    if channels == 1:
        return pixels("L")
    factors = _upsampling(header.layer, ratio)
    subsampled = ratio < 8 and any(factor != (1, 1) for factor in factors)
    if subsampled and not fast and not fancy_upscaling:
        raise UnimplementedError("INTEGER_ACCURATE without fancy_upscaling is beyond Pillow; change either attribute")
    if header.mode == "CMYK":
        inks = pixels("CMYK").astype(np.uint16)
        light = inks if "adobe" in header.info else 255 - inks
        return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    if not (subsampled and fast and fancy_upscaling):
        return pixels("RGB")
    planes = np.moveaxis(pixels("YCbCr"), -1, 0)
    return _to_rgb(*(_smoothed(plane, *factor) for plane, factor in zip(planes, factors, strict=True)))


def _upsampling(components: list[tuple[int, ...]], ratio: int) -> list[tuple[int, int]]:
    """How many times each plane is enlarged, down and across."""
    across, down = (max(component[i] for component in components) for i in (1, 2))
    factors = []
    for _, horizontal, vertical, _ in components:
        y, x, spare = down // max(vertical, 1), across // max(horizontal, 1), ratio
        while spare > 1 and y % 2 == x % 2 == 0:  # when shrinking, libjpeg just shrinks such a plane less
            y, x, spare = y // 2, x // 2, spare // 2
        factors.append((y, x))
    return factors


def _smoothed(repeated: np.ndarray, down: int, across: int) -> np.ndarray:
    """Interpolate a plane whose samples were repeated."""
    samples = repeated[::down, ::across].astype(np.int16)
    wide = samples.shape[1] > 2
    if (down, across) == (2, 2) and wide:
        smooth = _doubled(_doubled(samples, 0, 0, 0), 1, 8, 7) >> 4
    elif (down, across) == (1, 2) and wide:
        smooth = _doubled(samples, 1, 1, 2) >> 2
    elif (down, across) == (2, 1):
        smooth = _doubled(samples, 0, 1, 2) >> 2
    else:
        return repeated
    return smooth[: repeated.shape[0], : repeated.shape[1]]


def _doubled(samples: np.ndarray, axis: int, even_bias: int, odd_bias: int) -> np.ndarray:
    """Twice as many samples, each three parts of the nearest old one and one part of the next nearest."""
    places, last = np.arange(samples.shape[axis]), samples.shape[axis] - 1
    even = 3 * samples + samples.take(np.maximum(places - 1, 0), axis) + even_bias
    odd = 3 * samples + samples.take(np.minimum(places + 1, last), axis) + odd_bias
    return np.stack([even, odd], axis + 1).reshape(*samples.shape[:axis], -1, *samples.shape[axis + 1 :])


def _to_rgb(luma: np.ndarray, blue: np.ndarray, red: np.ndarray) -> np.ndarray:
    """JFIF's conversion, with 16 bits after the point."""
    blue, red = blue.astype(np.int32) - 128, red.astype(np.int32) - 128
    rgb = np.empty((*luma.shape, 3), np.uint8)
    for channel, offset in enumerate([91881 * red, -22554 * blue - 46802 * red, 116130 * blue]):
        rgb[..., channel] = (luma + ((offset + 32768) >> 16)).clip(0, 255)
    return rgb
