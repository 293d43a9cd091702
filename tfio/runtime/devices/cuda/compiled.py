"""tfio's own CUDA kernels, from `sources/`. NVRTC compiles each variant on first use, and CuPy caches it on disk."""

import functools
from importlib import resources
from typing import Any

import cupy
import ml_dtypes
import numpy as np

from tfio.runtime.core import Array
from tfio.runtime.devices.cuda.native import ALIGNMENT, packed
from tfio.runtime.ops.nn.windows import Window

BLOCK = 256
MAX_ELEMENTS = 1 << 30  # kernels index with 32-bit integers, which are much faster to divide

TYPES = frozenset(map(np.dtype, (np.float32, np.float16, ml_dtypes.bfloat16)))
_WARP = 32
_ROW_ELEMENTS_PER_THREAD = 32
MAX_COLUMNS = 1024 * _ROW_ELEMENTS_PER_THREAD  # a row must fit in the registers of one block


def supports(array: Any) -> bool:
    """Whether these kernels take an array of this type and size."""
    return array.dtype in TYPES and 0 < array.size <= MAX_ELEMENTS


@functools.cache
def source(name: str) -> str:
    return (resources.files(__package__) / "sources" / name).read_text()


@functools.lru_cache(maxsize=1024)
def kernel(text: str, name: str, **macros: object) -> cupy.RawKernel:
    defines = "".join(f"#define {macro} {value}\n" for macro, value in macros.items())
    return cupy.RawKernel(defines + source("common.cuh") + text, name, ("--std=c++17",))


def pack_width(count: int, itemsize: int) -> int:
    """The most elements that one load can take from each row of `count`."""
    return min(count & -count, ALIGNMENT // itemsize)


def supports_rows(x: Array) -> bool:
    return supports(x) and x.ndim > 0 and x.shape[-1] <= MAX_COLUMNS


def softmax(x: Array) -> Array:
    return _over_rows("softmax", x)


def layer_norm(x: Array, scale: Array, offset: Array, epsilon: float) -> Array:
    """`scale` and `offset` are float32, whatever `x` is."""
    return _over_rows("layer_norm", x, packed(scale), packed(offset), np.float32(epsilon))


def _over_rows(name: str, x: Array, *extra: Any) -> Array:
    columns = x.shape[-1]
    width = pack_width(columns, x.itemsize)
    while width > 1 and columns < width * _WARP:  # narrower loads, so that the whole warp has work
        width //= 2
    threads = max(_WARP, _power_of_two(-(-columns // _ROW_ELEMENTS_PER_THREAD)))
    packs = _power_of_two(-(-columns // (width * threads)))
    rows, rows_per_block = x.size // columns, 4 if threads == _WARP else 1
    macros = {"T": x.dtype.name, "WIDTH": width, "THREADS": threads, "PACKS": packs, "BLOCK": threads * rows_per_block}
    y = cupy.empty(x.shape, x.dtype)
    arguments = packed(x), y, np.int64(rows), np.int32(columns // width), *extra
    kernel(source("rows.cu"), name, **macros)((-(-rows // rows_per_block),), (threads, rows_per_block), arguments)
    return y


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def pool(window: Window, x: Array, average: bool) -> Array:
    """The mean or the largest element of each window of channels-last images."""
    y = cupy.empty((window.batch, *window.output, window.channels), x.dtype)
    width = pack_width(window.channels, x.itemsize)
    count = y.size // width
    sizes = (
        count,
        window.channels // width,
        *window.input,
        *window.output,
        *window.size,
        *window.strides,
        *window.before,
    )
    macros = {"T": x.dtype.name, "WIDTH": width, "AVERAGE": int(average), "LOWEST": f"{np.finfo(np.float32).min!s}f"}
    kernel(source("pooling.cu"), "pool", **macros)(
        (-(-count // BLOCK),), (BLOCK,), (packed(x), y, *map(np.int32, sizes))
    )
    return y
