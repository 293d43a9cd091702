"""Elementwise arithmetic."""

import functools
from typing import Any

from tfio import dtypes
from tfio.runtime.core import Array, ArrayModule, Spec, op
from tfio.runtime.core.spec import merge_shapes
from tfio.runtime.ops.common import COMPLEX, INEXACT, NUMBERS, SIGNED, check, widen
from tfio.runtime.ops.families import binary, elementwise, unary

AddV2 = binary("AddV2", NUMBERS, lambda xp, x, y: x + y, "x + y.", grad=lambda dz, z, x, y: (dz, dz))
Sub = binary("Sub", NUMBERS, lambda xp, x, y: x - y, "x - y.", grad=lambda dz, z, x, y: (dz, lambda: -dz))
Mul = binary(
    "Mul", NUMBERS, lambda xp, x, y: x * y, "x * y.", grad=lambda dz, z, x, y: (lambda: dz * y, lambda: dz * x)
)
RealDiv = binary(
    "RealDiv", INEXACT, lambda xp, x, y: x / y, "x / y.", grad=lambda dz, z, x, y: (lambda: dz / y, lambda: -dz * z / y)
)
Neg = unary("Neg", INEXACT + SIGNED, lambda xp, x: -x, "-x.", grad=lambda dy, y, x: -dy)
Square = unary("Square", NUMBERS, lambda xp, x: x * x, "x * x.", grad=lambda dy, y, x: dy * (x + x))
Exp = unary("Exp", INEXACT, lambda xp, x: xp.exp(x), "e to the power x.", grad=lambda dy, y, x: dy * y)
Tanh = unary(
    "Tanh", INEXACT, lambda xp, x: xp.tanh(x), "The hyperbolic tangent.", grad=lambda dy, y, x: dy * (1 - y * y)
)


@elementwise
@op("input: T -> output: T", T=COMPLEX)
def Conj(xp: ArrayModule, input: Array) -> Array:
    """The complex conjugate."""
    return xp.conj(input)


Conj.grad(lambda dy, y, input: Conj(dy))


@op("inputs: N*T -> sum: T", T=(*NUMBERS, dtypes.variant))
def AddN(xp: ArrayModule, inputs: list[Array]) -> Array:
    """The sum of tensors of one shape, or of lists."""
    check(len({x.shape for x in inputs}) == 1, "the inputs must have one shape")
    return functools.reduce(lambda total, x: total + x, map(widen, inputs))


@AddN.shape
def _add_n_shape(inputs: list[Spec]) -> Any:
    return functools.reduce(merge_shapes, [x.shape for x in inputs])


AddN.grad(lambda dy, y, inputs: [dy] * len(inputs))
AddN.batch(lambda batch, inputs: AddN([batch.stack(x) for x in inputs]))
