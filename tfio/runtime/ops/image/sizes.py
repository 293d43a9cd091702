"""The sizes of images, and their limits."""

from typing import Any

from tfio.runtime.core import Host, Ints, Spec
from tfio.runtime.ops.common import check

MAX_SIDE = 1 << 24  # beyond this, float32 cannot tell pixels apart
MAX_PIXELS = 1 << 28  # in one image, or in all the frames of an animation


def check_pixels(height: int, width: int, frames: int = 1) -> None:
    """Refuse a size before anything is allocated for it."""
    check(height > 0 and width > 0, f"an image cannot have the size {height} x {width}")
    check(max(height, width) <= MAX_SIDE, f"{height} x {width} exceeds the limit of {MAX_SIDE:,} pixels a side")
    check(frames * height * width <= MAX_PIXELS, f"{height} x {width} exceeds the limit of {MAX_PIXELS:,} pixels")


def image_size(size: Host) -> tuple[int, int]:
    """The height and the width that an input asks for."""
    check(size.shape == (2,), "the size must be a height and a width")
    height, width = size.tolist()
    check_pixels(height, width)
    return height, width


def check_images(shape: Ints) -> None:
    check(len(shape) == 4 and shape[1] and shape[2], "images must be [batch, height, width, channels], and not empty")


def resized_shape(images: Spec, size: Spec, *others: Spec, **attrs: Any) -> tuple[int | None, ...]:
    """The shape rule of an op that gives images another size."""
    batch, _, _, channels = images.shape or (None,) * 4
    return batch, *(size.as_shape() or (None, None)), channels
