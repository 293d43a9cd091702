"""Drawing on images, as detectors do for an output that shows what they found."""

import numpy as np

from tfio import dtypes
from tfio.runtime.core import Array, Tensor, composite, op
from tfio.runtime.ops.common import check, same_shape

_TYPES = (dtypes.float32, dtypes.float16)

# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia.
_COLORS = np.array([
    [1, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 1], [0, 1, 0, 1], [0.5, 0, 0.5, 1],
    [0.5, 0.5, 0, 1], [0.5, 0, 0, 1], [0, 0, 0.5, 1], [0, 1, 1, 1], [1, 0, 1, 1],
])  # fmt: skip


@op("images: T, boxes: float32, colors: float32 -> output: T", T=_TYPES)
def DrawBoundingBoxesV2(images: Array, boxes: Array, colors: Array) -> Array:
    """Images with the outlines of their boxes, [y1, x1, y2, x2] as fractions, in the colours in turn."""
    check(images.ndim == 4 and images.shape[3] in (1, 3, 4), "images must be a batch, with 1, 3 or 4 channels")
    check(boxes.ndim == 3 and boxes.shape[::2] == (len(images), 4), "boxes must be [batch, n, 4]")
    _, height, width, depth = images.shape
    if not colors.size:
        colors = np.ones((1, 1)) if depth == 1 else _COLORS
    check(colors.ndim == 2 and colors.shape[1] >= depth, "each colour must have the images' channels")
    corners = (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64).tolist()
    drawn = images.copy()
    for image, outlines in zip(drawn, corners, strict=True):
        for number, (top, left, bottom, right) in enumerate(outlines):
            if max(top, 0) <= bottom and max(left, 0) <= right:
                rows, columns = slice(max(top, 0), bottom + 1), slice(max(left, 0), right + 1)
                color = colors[number % len(colors), :depth]
                image[[y for y in (top, bottom) if 0 <= y < height], columns] = color
                image[rows, [x for x in (left, right) if 0 <= x < width]] = color
    return drawn


DrawBoundingBoxesV2.no_grad().shape(same_shape)


@composite("images: T, boxes: float32 -> output: T", T=_TYPES)
def DrawBoundingBoxes(images: Tensor, boxes: Tensor) -> Tensor:
    """DrawBoundingBoxesV2 in ten fixed colours."""
    return DrawBoundingBoxesV2(images, boxes, np.zeros((0, 4), np.float32))
