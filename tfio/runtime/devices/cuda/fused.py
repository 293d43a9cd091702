"""Kernels for the optimiser's fused ops.

`narrow` is the type in which products take and give what the graph calls float32. The other kernels compute in
float32, whatever their inputs are stored as, and give a narrow result if an input is narrow.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cupy
import numpy as np

from tfio.runtime.core import Array, Graph, Tensor, ops
from tfio.runtime.core.graph import Node, SymbolicTensor
from tfio.runtime.devices.cuda import attention, chains, compiled, convolution, cublas
from tfio.runtime.devices.cuda.chains import converted
from tfio.runtime.devices.cuda.tuning import Choice
from tfio.runtime.ops.nn.convolution import conv_window
from tfio.runtime.optimize.patterns import dims

Function = Callable[..., Array]

_FLOAT32 = np.dtype(np.float32)


def has_kernel(node: Node) -> bool:
    tensors: Sequence[Any] = node.inputs + node.outputs
    bodies = [value for value in node.attrs.values() if isinstance(value, Graph)]
    if node.op.name not in _BINDERS or not all(map(chains.can_translate, bodies)):
        return False
    if not all(x.dtype.numpy in compiled.TYPES and 0 < (x.spec.size or 0) <= compiled.MAX_ELEMENTS for x in tensors):
        return False
    if node.op.name == "_Attention":
        query, key = map(dims, node.inputs[:2])
        return key[-2] <= compiled.MAX_COLUMNS and math.prod(query[:-1]) * key[-2] <= compiled.MAX_ELEMENTS
    return node.op.name != "_LayerNorm" or dims(node.inputs[0])[-1] <= compiled.MAX_COLUMNS


def bind(node: Node, narrow: np.dtype) -> Function:
    """The function that gives the node's output from its inputs."""
    dtype = node.outputs[0].dtype.numpy
    return _BINDERS[node.op.name](node, narrow if dtype == _FLOAT32 else dtype)


def weight_form(node: Node, index: int, narrow: np.dtype) -> tuple[np.dtype, bool]:
    """The type in which to keep a constant input, and whether to lay it out as a filter for cuDNN."""
    dtype = node.inputs[index].dtype.numpy
    if node.op.name not in ("_Conv", "_MatMul"):
        return dtype, False
    is_filter = (
        node.op.name == "_Conv" and index == 1 and (node.attrs["depthwise"] or dims(node.inputs[1])[:2] != (1, 1))
    )
    is_operand = index < 2 or _Sum.of(node) is not None
    return narrow if dtype == _FLOAT32 and is_operand else dtype, is_filter


def _cast(x: Array, dtype: np.dtype) -> Array:
    return x if x.dtype == dtype else converted(x, dtype)


def _chain(node: Node, narrow: np.dtype) -> Function:
    code, shape = chains.translate(node.attrs["body"]), dims(node.outputs[0])

    def run(*inputs: Array) -> Array:
        return chains.run(
            code, inputs, cupy.empty(shape, narrow if any(x.dtype == narrow for x in inputs) else _FLOAT32)
        )

    return run


def _layer_norm(node: Node, narrow: np.dtype) -> Function:
    epsilon = node.attrs["epsilon"]

    def run(x: Array, scale: Array, offset: Array) -> Array:
        return compiled.layer_norm(converted(x), _cast(scale, _FLOAT32), _cast(offset, _FLOAT32), epsilon)

    return run


def _attention(node: Node, narrow: np.dtype) -> Function:
    ways = [attention.in_steps]
    if attention.fits_one_kernel(*[dims(x)[-1] for x in node.inputs[1:3]]):
        ways.insert(0, attention.at_once)
    choice = Choice([functools.partial(way, scale=node.attrs["scale"]) for way in ways])
    return lambda *inputs: choice(*[_cast(x, narrow) for x in inputs[:3]], *inputs[3:])


class _Sum(NamedTuple):
    """An epilogue that the libraries can apply themselves. Numbers are positions among the extras."""

    biases: list[int]
    residual: int | None
    relu: bool

    @staticmethod
    def of(node: Node) -> "_Sum | None":
        epilogue, extras, shape = node.attrs["epilogue"], node.inputs[2:], dims(node.outputs[0])
        (y,) = epilogue.outputs
        relu = y.node.op is ops.Relu
        terms = _terms(y.node.inputs[0] if relu else y)
        if len(set(terms)) < len(terms) or set(terms) != set(epilogue.inputs):
            return None
        biases = [number for number, x in enumerate(extras) if x.shape == shape[-1:]]
        others = [number for number in range(len(extras)) if number not in biases]
        if not biases or [extras[number].shape for number in others] not in ([], [shape]):
            return None
        return _Sum(biases, others[0] if others else None, relu)

    def arguments(self, extras: Sequence[Array], dtype: np.dtype) -> tuple[Array, Array | None, bool]:
        bias = functools.reduce(cupy.add, [_cast(extras[number], dtype) for number in self.biases])
        return bias, None if self.residual is None else converted(extras[self.residual], dtype), self.relu


def _terms(y: SymbolicTensor, depth: int = 4) -> list[Tensor]:
    if y.node.op is not ops.AddV2 or not depth:
        return [y]
    return [term for x in y.node.inputs for term in _terms(x, depth - 1)]


def _with_epilogue(node: Node, narrow: np.dtype, multiply: Sequence[Function]) -> Function:
    """Each of `multiply` takes two operands and perhaps a bias, a residual and whether to apply ReLU."""
    code, added = chains.translate(node.attrs["epilogue"]), _Sum.of(node)

    def together(product: Function, a: Array, b: Array, *extras: Array) -> Array:
        return product(a, b, *added.arguments(extras, narrow))  # type: ignore[union-attr]

    def in_turn(product: Function, a: Array, b: Array, *extras: Array) -> Array:
        y = product(a, b)
        return y if code == chains.COPY else chains.run(code, [y, *extras], y)

    ways = [together, in_turn] if added else [in_turn]
    choice = Choice([functools.partial(way, product) for way in ways for product in multiply])
    return lambda a, b, *extras: choice(_cast(a, narrow), _cast(b, narrow), *extras)


def _matmul(node: Node, narrow: np.dtype) -> Function:
    return _with_epilogue(node, narrow, [cublas.matmul])


def _conv(node: Node, narrow: np.dtype) -> Function:
    shape, grouped = map(dims, node.inputs[:2])
    strides, dilations = ((1, *node.attrs[name], 1) for name in ("strides", "dilations"))
    pads = (0, 0, *node.attrs["pads"], 0, 0)
    window = conv_window(
        shape, grouped, 4, strides=strides, dilations=dilations, padding="EXPLICIT", explicit_paddings=pads
    )
    if node.attrs["depthwise"]:
        grouped = (*grouped[:2], 1, grouped[2] * grouped[3])

    def by_cudnn(x: Array, filter: Array, *epilogue: Any) -> Array:
        return convolution.by_cudnn(window, converted(x), filter.reshape(grouped), *epilogue)

    def by_cublas(x: Array, filter: Array, *epilogue: Any) -> Array:
        pixels = converted(x[:, :: window.strides[0], :: window.strides[1]])
        return cublas.matmul(pixels, filter.reshape(grouped[2:]), *epilogue)

    return _with_epilogue(
        node, narrow, [by_cublas, by_cudnn] if convolution.is_product(window, grouped) else [by_cudnn]
    )


_BINDERS = {"_Attention": _attention, "_Chain": _chain, "_Conv": _conv, "_LayerNorm": _layer_norm, "_MatMul": _matmul}
