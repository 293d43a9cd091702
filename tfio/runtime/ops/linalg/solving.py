"""Determinants, inverses and linear systems."""

from typing import Any

import numpy as np

from tfio.runtime.core import Array, ArrayModule, Batch, Shape, Spec, Tensor, op, ops
from tfio.runtime.core.spec import broadcast_shapes
from tfio.runtime.ops.common import INEXACT, REALS, check, conjugate, same_shape, widen
from tfio.runtime.ops.families import aligned, over_leading_axes


def square(x: Array) -> Array:
    """`x`, which must be square matrices, in a type that LAPACK takes."""
    check(x.ndim >= 2 and x.shape[-1] == x.shape[-2], "the input must be square matrices")
    return widen(x)


def without_infinities(x: Array) -> tuple[Array, Array]:
    """Matrices with zeros for each one that is not finite, on which LAPACK may never return, and which those are."""
    check(x.ndim >= 2, "the input must be matrices")
    unusable = ~np.isfinite(x).all((-2, -1), keepdims=True)
    return np.where(unusable, 0, widen(x)), unusable


def adjoint_of(x: Tensor) -> Tensor:
    return ops.Einsum([conjugate(x)], equation="...ij->...ji")


def _flipped(x: Array, adjoint: bool) -> Array:
    return x.swapaxes(-1, -2).conj() if adjoint else x


def _batch_shape(input: Spec) -> Shape:
    return input.shape and input.shape[:-2]


def _solution_shape(matrix: Spec, rhs: Spec, *others: Spec, **_: bool) -> Shape:
    if matrix.shape is None or rhs.shape is None:
        return None
    return (*(broadcast_shapes(matrix.shape[:-2], rhs.shape[:-2]) or ()), matrix.shape[-1], rhs.shape[-1])


@op("input: T -> output: T", T=INEXACT, aliases=["BatchMatrixDeterminant"])
def MatrixDeterminant(input: Array) -> Array:
    """The determinant."""
    return np.linalg.det(square(input))


over_leading_axes(MatrixDeterminant).shape(_batch_shape)
MatrixDeterminant.grad(lambda dy, y, x: (dy * conjugate(y))[..., None, None] * ops.MatrixInverse(x, adjoint=True))


@op("input: T -> sign: T, log_abs_determinant: T", T=INEXACT)
def LogMatrixDeterminant(input: Array) -> Any:
    """The sign of the determinant, and the logarithm of its magnitude."""
    return np.linalg.slogdet(square(input))


over_leading_axes(LogMatrixDeterminant).shape(lambda input: (_batch_shape(input),) * 2)
LogMatrixDeterminant.grad(lambda dy, y, input: dy[1][..., None, None] * ops.MatrixInverse(input, adjoint=True))


@op("input: T -> output: T", T=INEXACT, aliases=["BatchMatrixInverse"])
def MatrixInverse(input: Array, *, adjoint: bool = False) -> Array:
    """The inverse of each matrix, or of its adjoint."""
    return np.linalg.inv(_flipped(square(input), adjoint))


over_leading_axes(MatrixInverse).shape(same_shape)


@MatrixInverse.grad
def _inverse_grad(dy: Tensor, y: Tensor, input: Tensor, *, adjoint: bool) -> Tensor:
    dx = -(adjoint_of(y) @ dy @ adjoint_of(y))
    return adjoint_of(dx) if adjoint else dx


@op("matrix: T, rhs: T -> output: T", T=INEXACT, aliases=["BatchMatrixSolve"])
def MatrixSolve(matrix: Array, rhs: Array, *, adjoint: bool = False) -> Array:
    """The x for which the matrix, or its adjoint, times x is `rhs`."""
    check(matrix.shape[:-1] == rhs.shape[:-1], "rhs must have the matrix's batch and rows")
    return np.linalg.solve(_flipped(square(matrix), adjoint), widen(rhs))


over_leading_axes(MatrixSolve, 2).shape(_solution_shape)


def _matrix_gradient(d_rhs: Tensor, solution: Tensor, adjoint: bool) -> Tensor:
    return -(solution @ adjoint_of(d_rhs) if adjoint else d_rhs @ adjoint_of(solution))


@MatrixSolve.grad
def _solve_grad(dy: Tensor, y: Tensor, matrix: Tensor, rhs: Tensor, *, adjoint: bool) -> Any:
    d_rhs = MatrixSolve(matrix, dy, adjoint=not adjoint)
    return lambda: _matrix_gradient(d_rhs, y, adjoint), d_rhs


@op("matrix: T, rhs: T -> output: T", T=INEXACT, broadcasts=True, aliases=["BatchMatrixTriangularSolve"])
def MatrixTriangularSolve(
    xp: ArrayModule, matrix: Array, rhs: Array, *, lower: bool = True, adjoint: bool = False
) -> Array:
    """MatrixSolve, reading only the lower or the upper triangle. The batch axes broadcast."""
    a = _flipped(square(matrix), adjoint)
    size = a.shape[-1]
    check(rhs.shape[-2:-1] == (size,), "rhs must have as many rows as the matrix")
    x = xp.empty((*np.broadcast_shapes(a.shape[:-2], rhs.shape[:-2]), *rhs.shape[-2:]), a.dtype)
    downwards = lower != adjoint
    for i in range(size if x.size else 0)[:: 1 if downwards else -1]:
        row, solved = slice(i, i + 1), slice(i) if downwards else slice(i + 1, size)
        x[..., row, :] = (rhs[..., row, :] - a[..., row, solved] @ x[..., solved, :]) / a[..., row, row]
    return x


MatrixTriangularSolve.shape(_solution_shape)


@MatrixTriangularSolve.grad
def _triangular_grad(dy: Tensor, y: Tensor, matrix: Tensor, rhs: Tensor, *, lower: bool, adjoint: bool) -> Any:
    d_rhs = MatrixTriangularSolve(matrix, dy, lower=lower, adjoint=not adjoint)
    return lambda: ops.MatrixBandPart(_matrix_gradient(d_rhs, y, adjoint), *((-1, 0) if lower else (0, -1))), d_rhs


@MatrixTriangularSolve.batch
def _triangular_batch(batch: Batch, matrix: Tensor, rhs: Tensor, **attrs: bool) -> Any:
    stacks = aligned(batch, [matrix, rhs])
    return NotImplemented if stacks is None else MatrixTriangularSolve(*stacks, **attrs)


@op("matrix: T, rhs: T, l2_regularizer: float64 -> output: T", T=INEXACT, aliases=["BatchMatrixSolveLs"])
def MatrixSolveLs(matrix: Array, rhs: Array, l2_regularizer: Array, *, fast: bool = True) -> Array:
    """The least-squares solution. If not `fast`, the matrix may lack rank, and the regulariser is unused."""
    check(matrix.ndim >= 2 and matrix.shape[:-1] == rhs.shape[:-1], "rhs must have the matrix's batch and rows")
    a, b, weight = widen(matrix), widen(rhs), l2_regularizer.item()
    if not fast:
        a, unusable = without_infinities(a)
        return np.where(unusable, np.nan, np.linalg.pinv(a, max(a.shape[-2:]) * np.finfo(a.dtype).eps) @ b)
    rows, columns = a.shape[-2:]
    flipped, ridge = _flipped(a, True), weight * np.eye(min(rows, columns))
    if rows >= columns:
        return np.linalg.solve(flipped @ a + ridge, flipped @ b)
    return flipped @ np.linalg.solve(a @ flipped + ridge, b)


over_leading_axes(MatrixSolveLs, 2).shape(_solution_shape)


@MatrixSolveLs.grad
def _least_squares_grad(dy: Tensor, y: Tensor, a: Tensor, b: Tensor, weight: Tensor, *, fast: bool) -> Any:
    check(fast, "only the fast solution has a gradient")
    flipped = adjoint_of(a)
    db = MatrixSolveLs(flipped, dy, weight)  # a z if the matrix is tall, where z solves the normal equations for dy
    if_tall = (b - a @ y) @ adjoint_of(MatrixSolveLs(a, db, 0.0))
    if_wide = MatrixSolveLs(flipped, y, 0.0) @ adjoint_of(dy - flipped @ db)
    return ops.SelectV2(ops.Shape(a)[-2] >= ops.Shape(a)[-1], if_tall, if_wide) - db @ adjoint_of(y), db


@op("a: T, b: T -> product: T", T=REALS)
def Cross(xp: ArrayModule, a: Array, b: Array) -> Array:
    """The cross products of the 3-vectors in the last axis."""
    check(a.shape == b.shape and a.shape[-1:] == (3,), "the inputs must have one shape, which ends in 3")
    return xp.cross(widen(a), widen(b))


over_leading_axes(Cross, 2).shape(same_shape)
Cross.grad(lambda dy, y, a, b: (lambda: Cross(b, dy), lambda: Cross(dy, a)))
