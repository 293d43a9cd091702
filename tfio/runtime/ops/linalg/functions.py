"""Functions of whole matrices."""

import numpy as np

from tfio._extras import require
from tfio.runtime.core import Array, Op, Tensor, ops
from tfio.runtime.ops.common import INEXACT, same_shape
from tfio.runtime.ops.families import over_leading_axes
from tfio.runtime.ops.linalg.solving import adjoint_of, square


def _real_or_nan(x: Array) -> Array:
    """SciPy may reach a real matrix by way of complex ones, which leaves rounding errors in the imaginary part."""
    is_real = abs(x.imag).max() <= np.finfo(x.dtype).eps ** 0.5 * abs(x).max()
    return x.real if is_real else np.nan


def _define(name: str, scipy_name: str, noun: str) -> None:
    def kernel(input: Array) -> Array:
        function, x = getattr(require("scipy.linalg", "run", "This op"), scipy_name), square(input)
        y = np.full_like(x, np.nan)
        for index in np.ndindex(x.shape[:-2] if x.size else 0):
            if np.isfinite(x[index]).all():
                result = function(x[index])
                y[index] = result if np.iscomplexobj(x) else _real_or_nan(result)
        return y

    doc = f"The {noun} of each matrix, or NaN where a real matrix has no real one."
    matrix_function = Op(name, "input: T -> output: T", kernel, doc=doc, T=INEXACT)
    over_leading_axes(matrix_function).shape(same_shape)

    @matrix_function.grad
    def gradient(dy: Tensor, y: Tensor, input: Tensor) -> Tensor:
        """The function of [[A, E], [0, A]] has its derivative at A, in the direction E, as its upper right block."""
        a, size = adjoint_of(input), ops.Shape(input)[-1]
        blocks = ops.ConcatV2([ops.ConcatV2([a, dy], -1), ops.ConcatV2([ops.ZerosLike(a), a], -1)], -2)
        return matrix_function(blocks)[..., :size, size:]


_define("MatrixSquareRoot", "sqrtm", "principal square root")
_define("MatrixLogarithm", "logm", "principal logarithm")
_define("MatrixExponential", "expm", "exponential")
