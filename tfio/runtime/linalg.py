"""Matrix products, norms, diagonals and factorisations, as in `tf.linalg`. Leading axes are a batch of matrices."""

import collections
import math
import string
from typing import Any

from tfio import dtypes
from tfio.runtime import arrays
from tfio.runtime.core import Tensor, ops
from tfio.runtime.core.convert import convert
from tfio.runtime.core.operators import Operand
from tfio.runtime.core.spec import to_axis
from tfio.runtime.math import abs, conj, real, reduce_max, reduce_sum
from tfio.runtime.ops.common import check, rank_of

__all__ = [
    "adjoint",
    "band_part",
    "cholesky",
    "cholesky_solve",
    "cross",
    "det",
    "diag",
    "diag_part",
    "eigh",
    "eigvalsh",
    "einsum",
    "eye",
    "inv",
    "lstsq",
    "matmul",
    "matrix_transpose",
    "matvec",
    "norm",
    "qr",
    "set_diag",
    "slogdet",
    "solve",
    "svd",
    "tensordot",
    "trace",
    "triangular_solve",
]


def _tensors(*values: Any) -> list[Tensor]:
    """Plain values take the type of the first tensor among them."""
    dtype = convert(next((x for x in values if isinstance(x, Operand)), values[0])).dtype
    return [convert(x, dtype) for x in values]


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    *,
    name: str | None = None,
) -> Tensor:
    """The matrix product. Leading axes broadcast."""
    if not (isinstance(a, Operand) and isinstance(b, Operand)):
        a, b = _tensors(a, b)
    if a.ndim == b.ndim == 2 and not (adjoint_a or adjoint_b):
        return ops.MatMul(a, b, transpose_a=transpose_a, transpose_b=transpose_b, name=name)
    check(not (transpose_a and adjoint_a) and not (transpose_b and adjoint_b), "choose a transpose or an adjoint")
    a, b = conj(a) if transpose_a else a, conj(b) if transpose_b else b
    return ops.BatchMatMulV2(a, b, adj_x=transpose_a or adjoint_a, adj_y=transpose_b or adjoint_b, name=name)


def matvec(a: Any, b: Any, transpose_a: bool = False, adjoint_a: bool = False, *, name: str | None = None) -> Tensor:
    """The product of a matrix and a vector."""
    a, b = _tensors(a, b)
    return arrays.squeeze(matmul(a, b[..., None], transpose_a, adjoint_a=adjoint_a), -1, name)


def einsum(equation: str, *inputs: Any, name: str | None = None) -> Tensor:
    """The sum of products that an equation such as "bij,jk->bik" spells. Tensors are taken from left to right.

    Without "->", the output has the labels that occur once, in alphabetical order.
    """
    left, arrow, output = "".join(equation.split()).partition("->")
    terms, tensors = left.split(","), _tensors(*inputs)
    check(len(terms) == len(tensors), f"{equation!r} does not have {len(tensors)} inputs")
    if not arrow:
        once = [label for label, count in collections.Counter(left).items() if count == 1 and label.isalpha()]
        output = "..." * ("..." in left) + "".join(sorted(once))
    while len(terms) > 2:
        pair, later = "".join(terms[:2]), "".join([*terms[2:], output])
        kept = "..." * ("..." in pair) + "".join(sorted(set(pair) & set(later) - {"."}))
        tensors[:2] = [ops.Einsum(tensors[:2], equation=f"{terms[0]},{terms[1]}->{kept}")]
        terms[:2] = [kept]
    return ops.Einsum(tensors, equation=f"{','.join(terms)}->{output}", name=name)


def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    """The sum of products over pairs of axes: two lists of them, or a count of a's last and b's first."""
    a, b = _tensors(a, b)
    if isinstance(axes, int):
        check(0 <= axes <= min(rank_of(a), rank_of(b)), f"cannot sum over {axes} axes of {a!r} and {b!r}")
        axes = range(-axes, 0), range(axes)
    a_axes, b_axes = ([each] if isinstance(each, int) else list(each) for each in axes)
    check(len(a_axes) == len(b_axes), f"the lists of axes {a_axes} and {b_axes} differ in length")
    a_term, b_term = string.ascii_lowercase[: rank_of(a)], list(string.ascii_uppercase[: rank_of(b)])
    for i, j in zip(a_axes, b_axes, strict=True):
        b_term[to_axis(j, len(b_term))] = a_term[to_axis(i, len(a_term))]
    output = "".join(label for label in (*a_term, *b_term) if (label in a_term) != (label in b_term))
    return ops.Einsum([a, b], equation=f"{a_term},{''.join(b_term)}->{output}", name=name)


def matrix_transpose(a: Any, name: str = "matrix_transpose", conjugate: bool = False) -> Tensor:
    """`a` with its last two axes swapped."""
    return ops.Einsum([conj(a) if conjugate else a], equation="...ij->...ji", name=name)


def adjoint(matrix: Any, name: str | None = None) -> Tensor:
    """The conjugate transpose."""
    return matrix_transpose(matrix, name or "adjoint", conjugate=True)


def norm(
    tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: bool | None = None, name: str | None = None
) -> Tensor:
    """The `ord`-norm of all the elements, of the vectors along one axis, or of the matrices along two."""
    x, keepdims = convert(tensor), bool(keepdims)
    of_matrices = isinstance(axis, list | tuple) and len(axis) == 2
    if ord in ("euclidean", "fro") or (ord == 2 and not of_matrices):
        result = ops.Sqrt(reduce_sum(x * conj(x), axis, keepdims))
    elif of_matrices and ord == 2:
        axes = [to_axis(each, rank_of(x)) for each in axis]
        order = [each for each in range(rank_of(x)) if each not in axes] + axes
        result = ops.Svd(ops.Transpose(x, order), compute_uv=False).s[..., 0]
        for each in sorted(axes) * keepdims:
            result = ops.ExpandDims(result, each)
    elif of_matrices:
        check(ord in (1, math.inf), f"a matrix norm is 'fro', 1, 2 or infinity, not {ord!r}")
        result = reduce_max(reduce_sum(abs(x), axis[ord != 1], True), axis, keepdims)
    else:
        check(not isinstance(ord, str) and ord > 0, f"a vector norm is 'euclidean' or a positive number, not {ord!r}")
        magnitudes = abs(x)
        if ord == math.inf:
            result = reduce_max(magnitudes, axis, keepdims)
        else:
            result = reduce_sum(magnitudes**ord, axis, keepdims) ** (1 / ord)
    return ops.Identity(result, name=name)


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """The identity matrix, or a batch of them."""
    ones = arrays.one_hot(arrays.range(num_rows), num_rows if num_columns is None else num_columns, dtype=dtype)
    batch = [] if batch_shape is None else batch_shape
    return ops.BroadcastTo(ones, ops.ConcatV2([batch, ops.Shape(ones)], 0), name=name)


def _padding(value: Any, like: Tensor) -> Tensor:
    return arrays.zeros([], like.dtype) if isinstance(value, int) and value == 0 else convert(value, like.dtype)


def diag(
    diagonal: Any,
    name: str = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Matrices with these values on diagonal `k`, or on the diagonals from `k[1]` down to `k[0]`."""
    x = convert(diagonal)
    return ops.MatrixDiagV3(x, k, num_rows, num_cols, _padding(padding_value, x), align=align, name=name)


def diag_part(
    input: Any, name: str = "diag_part", k: Any = 0, padding_value: Any = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    """Diagonal `k`, or the diagonals from `k[1]` down to `k[0]`."""
    x = convert(input)
    return ops.MatrixDiagPartV3(x, k, _padding(padding_value, x), align=align, name=name)


def set_diag(input: Any, diagonal: Any, name: str = "set_diag", k: Any = 0, align: str = "RIGHT_LEFT") -> Tensor:
    """The input with other values on diagonal `k`, or on the diagonals from `k[1]` down to `k[0]`."""
    return ops.MatrixSetDiagV3(input, diagonal, k, align=align, name=name)


def band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    """The input with zeros outside so many diagonals below and above the main one; -1 keeps them all."""
    return ops.MatrixBandPart(input, num_lower, num_upper, name=name)


def trace(x: Any, name: str | None = None) -> Tensor:
    """The sum of the main diagonal."""
    return ops.Sum(diag_part(x), -1, name=name)


def cross(a: Any, b: Any, name: str | None = None) -> Tensor:
    """The cross products of the 3-vectors in the last axis."""
    return ops.Cross(a, b, name=name)


def det(input: Any, name: str | None = None) -> Tensor:
    """The determinant."""
    return ops.MatrixDeterminant(input, name=name)


def slogdet(input: Any, name: str | None = None) -> Any:
    """The `sign` of the determinant and `log_abs_determinant`."""
    return ops.LogMatrixDeterminant(input, name=name)


def inv(input: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The inverse of the matrix, or of its adjoint."""
    return ops.MatrixInverse(input, adjoint=adjoint, name=name)


def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The x for which matrix @ x is `rhs`."""
    return ops.MatrixSolve(matrix, rhs, adjoint=adjoint, name=name)


def triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`solve`, reading only one triangle of the matrix."""
    return ops.MatrixTriangularSolve(matrix, rhs, lower=lower, adjoint=adjoint, name=name)


def lstsq(matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None) -> Tensor:
    """The least-squares solution. If not `fast`, the matrix may lack rank, and the regulariser is unused."""
    return ops.MatrixSolveLs(matrix, rhs, l2_regularizer, fast=fast, name=name)


def cholesky(input: Any, name: str | None = None) -> Tensor:
    """The lower triangular L for which L @ adjoint(L) is the input, or NaN if there is none."""
    return ops.Cholesky(input, name=name)


def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Tensor:
    """`solve`, given the matrix's Cholesky factor."""
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True, name=name)


def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> Any:
    """The unitary `q` and upper triangular `r` whose product is the input."""
    return ops.Qr(input, full_matrices=full_matrices, name=name)


def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None) -> Any:
    """The singular values s, largest first, and with `compute_uv` u and v: the input is u @ diag(s) @ adjoint(v)."""
    s, u, v = ops.Svd(tensor, compute_uv=compute_uv, full_matrices=full_matrices, name=name)
    return (real(s), u, v) if compute_uv else real(s)


def eigh(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The rising eigenvalues and the eigenvectors of a Hermitian matrix, read from its lower triangle."""
    e, v = ops.SelfAdjointEigV2(tensor, name=name)
    return e, v


def eigvalsh(tensor: Any, name: str | None = None) -> Tensor:
    """The rising eigenvalues of a Hermitian matrix."""
    return ops.SelfAdjointEigV2(tensor, compute_v=False, name=name).e
