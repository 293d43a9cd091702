"""Matrices given by their upper, main and lower diagonals. The upper's last and the lower's first are unused."""

from typing import Any

import numpy as np

from tfio._extras import require
from tfio.runtime.core import Array, Tensor, composite, op, ops
from tfio.runtime.ops.common import INEXACT, check, conjugate
from tfio.runtime.ops.families import over_leading_axes


def _from_next(x: Tensor) -> Tensor:
    """Each row replaced by the one below it, and the last by zeros."""
    return ops.ConcatV2([x[..., 1:, :], ops.ZerosLike(x[..., :1, :])], -2)


def _from_previous(x: Tensor) -> Tensor:
    return ops.ConcatV2([ops.ZerosLike(x[..., :1, :]), x[..., :-1, :]], -2)


@composite("superdiag: T, maindiag: T, subdiag: T, rhs: T -> output: T", T=INEXACT)
def TridiagonalMatMul(superdiag: Tensor, maindiag: Tensor, subdiag: Tensor, rhs: Tensor) -> Tensor:
    """The product with `rhs` of the matrices whose diagonals are these [..., 1, n] rows."""
    upper, main, lower = (row[..., 0, :, None] for row in (superdiag, maindiag, subdiag))
    return upper * _from_next(rhs) + main * rhs + lower * _from_previous(rhs)


@op("diagonals: T, rhs: T -> output: T", T=INEXACT, ignored=["partial_pivoting"])
def TridiagonalSolve(diagonals: Array, rhs: Array, *, perturb_singular: bool = False) -> Array:
    """MatrixSolve for [..., 3, n] diagonals. A singular matrix gives NaN."""
    check(rhs.ndim >= 2 and diagonals.shape == (*rhs.shape[:-2], 3, rhs.shape[-2]), "the diagonals do not fit rhs")
    solve_banded = require("scipy.linalg", "run", "This op").solve_banded
    solutions = np.full_like(rhs, np.nan)
    for index in np.ndindex(rhs.shape[:-2]):
        upper, main, lower = diagonals[index]
        try:
            bands = [np.roll(upper, 1), main, np.roll(lower, -1)]
            solutions[index] = solve_banded((1, 1), bands, rhs[index], check_finite=False)
        except np.linalg.LinAlgError:
            check(not perturb_singular, "a matrix is singular, and tfio does not perturb it")
    return solutions


over_leading_axes(TridiagonalSolve, 2).shape(lambda diagonals, rhs, **_: rhs.shape)


@TridiagonalSolve.grad
def _solve_grad(dy: Tensor, y: Tensor, diagonals: Tensor, rhs: Tensor, **attrs: bool) -> Any:
    upper, main, lower = (conjugate(diagonals[..., row, :, None]) for row in range(3))
    adjoint = ops.Pack([x[..., 0] for x in (_from_next(lower), main, _from_previous(upper))], axis=-2)
    d_rhs, y = TridiagonalSolve(adjoint, dy, **attrs), conjugate(y)
    return -ops.Pack([ops.Sum(d_rhs * x, -1) for x in (_from_next(y), y, _from_previous(y))], axis=-2), d_rhs
