"""Convolutions and their gradients through cuDNN. Images are channels-last, and filters are as in TensorFlow."""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

import cupy
import numpy as np

from tfio.runtime.core import Array, Ints
from tfio.runtime.devices.cuda.cudnn_graphs import Descriptor, engines
from tfio.runtime.devices.cuda.native import ALIGNMENT, packed
from tfio.runtime.devices.cuda.precision import allows_tf32
from tfio.runtime.devices.cuda.tuning import Choice

# From cudnn_graph.h.
_TYPES = {"float32": 0, "float64": 1, "float16": 2, "bfloat16": 9}
_CROSS_CORRELATION = 1
_ADD, _RELU = 0, 100
_PROPAGATE_NAN = 1

_ENGINES = 8


class Geometry(NamedTuple):
    """A convolution's sizes. `padding` is added on both sides of each spatial axis."""

    input: Ints
    filter: Ints
    output: Ints
    strides: Ints
    dilations: Ints
    padding: Ints


def pack_filter(filter: Array) -> Array:
    """The same filter, laid out in memory as cuDNN reads it, so that `forward` need not copy it."""
    return cupy.moveaxis(_outputs_first(filter), 0, -1)


def _outputs_first(filter: Array) -> Array:
    return packed(cupy.moveaxis(filter, -1, 0))


def forward(
    geometry: Geometry, x: Array, filter: Array, bias: Array = None, residual: Array = None, relu: bool = False
) -> Array:
    """The convolution, with a residual and a bias added and ReLU applied in the same kernel."""
    y = cupy.empty(geometry.output, x.dtype)
    addends = [packed(addend) for addend in (residual, bias) if addend is not None]
    _run("forward", geometry, packed(x), _outputs_first(filter), y, *addends, relu=relu)
    return y


def input_gradient(geometry: Geometry, filter: Array, dy: Array) -> Array:
    dx = cupy.empty(geometry.input, dy.dtype)
    _run("input gradient", geometry, dx, _outputs_first(filter), packed(dy))
    return dx


def filter_gradient(geometry: Geometry, x: Array, dy: Array) -> Array:
    dw = cupy.empty((geometry.filter[-1], *geometry.filter[:-1]), dy.dtype)
    _run("filter gradient", geometry, packed(x), dw, packed(dy))
    return cupy.moveaxis(dw, 0, -1)


def _run(kind: str, geometry: Geometry, x: Array, w: Array, y: Array, *addends: Array, relu: bool = False) -> None:
    shapes = tuple(addend.shape for addend in addends)
    _choice(x.device.id, kind, geometry, x.dtype, shapes, relu, allows_tf32())(x, w, y, *addends)


@functools.lru_cache(maxsize=4096)
def _choice(
    gpu: int, kind: str, geometry: Geometry, dtype: np.dtype, addends: tuple[Ints, ...], relu: bool, tf32: bool
) -> Choice:
    operations = _operations(kind, geometry, dtype, addends, relu)
    return Choice(list(itertools.islice(engines(gpu, operations, tf32 or dtype != np.float32), _ENGINES)))


def _operations(
    kind: str, geometry: Geometry, dtype: np.dtype, addends: tuple[Ints, ...], relu: bool
) -> list[Descriptor]:
    """A convolution, and then pointwise operations on results that never reach memory."""
    stored, computed = _TYPES[dtype.name], _TYPES["float64" if dtype == np.float64 else "float32"]
    *window, inputs, outputs = geometry.filter
    rank = len(geometry.output)
    shapes = [geometry.input, (outputs, *window, inputs), geometry.output]
    shapes += [(1,) * (rank - len(shape)) + shape for shape in addends]
    x, w, y, *others = (_tensor(id, shape, stored) for id, shape in enumerate(shapes))
    steps = [(_ADD, {"b": other}) for other in others] + [(_RELU, {})] * relu
    results = [*[_tensor(len(shapes) + n, geometry.output, computed, virtual=True) for n in range(len(steps))], y]
    convolution = Descriptor(
        "convolution",
        compute_type=computed,
        mode=_CROSS_CORRELATION,
        rank=len(window),
        before=geometry.padding,
        after=geometry.padding,
        dilations=geometry.dilations,
        strides=geometry.strides,
    )
    operations = [Descriptor(kind, x=x, w=w, y=results[0], convolution=convolution, alpha=1, beta=0)]
    for (mode, operand), (before, after) in zip(steps, itertools.pairwise(results), strict=True):
        nan = {} if operand else {"nan": _PROPAGATE_NAN}
        function = Descriptor("function", mode=mode, compute_type=computed, **nan)
        operations.append(Descriptor("pointwise", function=function, x=before, y=after, **operand))
    return operations


def _tensor(id: int, shape: Ints, type: int, virtual: bool = False) -> Descriptor:
    """A row-major array with its channels last. cuDNN lists them second, whatever the layout."""
    order = [0, len(shape) - 1, *range(1, len(shape) - 1)]
    sizes, strides = [shape[axis] for axis in order], [math.prod(shape[axis + 1 :]) for axis in order]
    return Descriptor("tensor", id=id, type=type, sizes=sizes, strides=strides, alignment=ALIGNMENT, virtual=virtual)
