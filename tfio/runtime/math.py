"""Elementwise functions, reductions, scans and segments, as in `tf.math`."""

from collections.abc import Callable, Sequence
from typing import Any

from tfio import dtypes
from tfio.runtime.arrays import cast
from tfio.runtime.core import Op, Tensor, ops
from tfio.runtime.core.convert import convert
from tfio.runtime.core.operators import Operand, real_type
from tfio.runtime.ops.common import check

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "add_n",
    "angle",
    "argmax",
    "argmin",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bincount",
    "ceil",
    "conj",
    "cos",
    "cosh",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "cumulative_logsumexp",
    "digamma",
    "divide",
    "divide_no_nan",
    "equal",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "expm1",
    "floor",
    "floordiv",
    "floormod",
    "greater",
    "greater_equal",
    "igamma",
    "igammac",
    "imag",
    "in_top_k",
    "is_finite",
    "is_inf",
    "is_nan",
    "l2_normalize",
    "less",
    "less_equal",
    "lgamma",
    "log",
    "log1p",
    "log_sigmoid",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "multiply_no_nan",
    "ndtri",
    "negative",
    "not_equal",
    "pow",
    "real",
    "reciprocal",
    "reduce_all",
    "reduce_any",
    "reduce_euclidean_norm",
    "reduce_logsumexp",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_std",
    "reduce_sum",
    "reduce_variance",
    "rint",
    "round",
    "rsqrt",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_sum",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softplus",
    "sqrt",
    "square",
    "squared_difference",
    "subtract",
    "tan",
    "tanh",
    "top_k",
    "truediv",
    "unsorted_segment_max",
    "unsorted_segment_mean",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sum",
    "xdivy",
    "xlog1py",
    "xlogy",
]

Function = Callable[..., Tensor]


def _named(function: Function, name: str, op: Op) -> Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = op.doc
    return function


def _unary(name: str, op: Op) -> Function:
    return _named(lambda x, name=None: op(x, name=name), name, op)


def _binary(name: str, op: Op) -> Function:
    return _named(lambda x, y, name=None: op(x, y, name=name), name, op)


def _all_axes(x: Tensor) -> Any:
    return ops.Range(0, ops.Rank(x), 1) if x.ndim is None else list(range(x.ndim))


def _reduction(name: str, op: Op) -> Function:
    def function(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
        x = convert(input_tensor)
        return op(x, _all_axes(x) if axis is None else axis, keep_dims=keepdims, name=name)

    return _named(function, name, op)


def _position(name: str, op: Op) -> Function:
    def function(input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
        return op(input, 0 if axis is None else axis, output_type=output_type, name=name)

    return _named(function, name, op)


def _scan(name: str, op: Op) -> Function:
    def function(
        x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
    ) -> Tensor:
        return op(x, axis, exclusive=exclusive, reverse=reverse, name=name)

    return _named(function, name, op)


def _segments(name: str, op: Op) -> Function:
    return _named(lambda data, segment_ids, name=None: op(data, segment_ids, name=name), name, op)


def _unsorted_segments(name: str, op: Op) -> Function:
    def function(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
        return op(data, segment_ids, num_segments, name=name)

    return _named(function, name, op)


acos = _unary("acos", ops.Acos)
acosh = _unary("acosh", ops.Acosh)
asin = _unary("asin", ops.Asin)
asinh = _unary("asinh", ops.Asinh)
atan = _unary("atan", ops.Atan)
atanh = _unary("atanh", ops.Atanh)
ceil = _unary("ceil", ops.Ceil)
cos = _unary("cos", ops.Cos)
cosh = _unary("cosh", ops.Cosh)
digamma = _unary("digamma", ops.Digamma)
erf = _unary("erf", ops.Erf)
erfc = _unary("erfc", ops.Erfc)
erfinv = _unary("erfinv", ops.Erfinv)
exp = _unary("exp", ops.Exp)
expm1 = _unary("expm1", ops.Expm1)
floor = _unary("floor", ops.Floor)
is_finite = _unary("is_finite", ops.IsFinite)
is_inf = _unary("is_inf", ops.IsInf)
is_nan = _unary("is_nan", ops.IsNan)
lgamma = _unary("lgamma", ops.Lgamma)
log = _unary("log", ops.Log)
log1p = _unary("log1p", ops.Log1p)
logical_not = _unary("logical_not", ops.LogicalNot)
ndtri = _unary("ndtri", ops.Ndtri)
negative = _unary("negative", ops.Neg)
reciprocal = _unary("reciprocal", ops.Reciprocal)
rint = _unary("rint", ops.Rint)
round = _unary("round", ops.Round)
rsqrt = _unary("rsqrt", ops.Rsqrt)
sigmoid = _unary("sigmoid", ops.Sigmoid)
sign = _unary("sign", ops.Sign)
sin = _unary("sin", ops.Sin)
sinh = _unary("sinh", ops.Sinh)
sqrt = _unary("sqrt", ops.Sqrt)
square = _unary("square", ops.Square)
tan = _unary("tan", ops.Tan)
tanh = _unary("tanh", ops.Tanh)

divide_no_nan = _binary("divide_no_nan", ops.DivNoNan)
equal = _binary("equal", ops.Equal)
floordiv = _binary("floordiv", ops.FloorDiv)
floormod = _binary("floormod", ops.FloorMod)
greater = _binary("greater", ops.Greater)
greater_equal = _binary("greater_equal", ops.GreaterEqual)
less = _binary("less", ops.Less)
less_equal = _binary("less_equal", ops.LessEqual)
logical_and = _binary("logical_and", ops.LogicalAnd)
logical_or = _binary("logical_or", ops.LogicalOr)
maximum = _binary("maximum", ops.Maximum)
minimum = _binary("minimum", ops.Minimum)
mod = _binary("mod", ops.FloorMod)
multiply = _binary("multiply", ops.Mul)
multiply_no_nan = _binary("multiply_no_nan", ops.MulNoNan)
not_equal = _binary("not_equal", ops.NotEqual)
pow = _binary("pow", ops.Pow)
squared_difference = _binary("squared_difference", ops.SquaredDifference)
subtract = _binary("subtract", ops.Sub)
xdivy = _binary("xdivy", ops.Xdivy)
xlog1py = _binary("xlog1py", ops.Xlog1py)
xlogy = _binary("xlogy", ops.Xlogy)

reduce_all = _reduction("reduce_all", ops.All)
reduce_any = _reduction("reduce_any", ops.Any)
reduce_euclidean_norm = _reduction("reduce_euclidean_norm", ops.EuclideanNorm)
reduce_max = _reduction("reduce_max", ops.Max)
reduce_mean = _reduction("reduce_mean", ops.Mean)
reduce_min = _reduction("reduce_min", ops.Min)
reduce_prod = _reduction("reduce_prod", ops.Prod)
reduce_sum = _reduction("reduce_sum", ops.Sum)

argmax = _position("argmax", ops.ArgMax)
argmin = _position("argmin", ops.ArgMin)

cumprod = _scan("cumprod", ops.Cumprod)
cumsum = _scan("cumsum", ops.Cumsum)
cumulative_logsumexp = _scan("cumulative_logsumexp", ops.CumulativeLogsumexp)

segment_max = _segments("segment_max", ops.SegmentMax)
segment_mean = _segments("segment_mean", ops.SegmentMean)
segment_min = _segments("segment_min", ops.SegmentMin)
segment_prod = _segments("segment_prod", ops.SegmentProd)
segment_sum = _segments("segment_sum", ops.SegmentSum)

unsorted_segment_max = _unsorted_segments("unsorted_segment_max", ops.UnsortedSegmentMax)
unsorted_segment_min = _unsorted_segments("unsorted_segment_min", ops.UnsortedSegmentMin)
unsorted_segment_prod = _unsorted_segments("unsorted_segment_prod", ops.UnsortedSegmentProd)
unsorted_segment_sum = _unsorted_segments("unsorted_segment_sum", ops.UnsortedSegmentSum)


def add(x: Any, y: Any, name: str | None = None) -> Tensor:
    """x + y, which joins strings."""
    is_text = (x if isinstance(x, Operand) else convert(y)).dtype is dtypes.string
    return (ops.Add if is_text else ops.AddV2)(x, y, name=name)


def add_n(inputs: Sequence[Any], name: str | None = None) -> Tensor:
    """The sum of tensors of one shape."""
    return ops.AddN(list(inputs), name=name)


def divide(x: Any, y: Any, name: str | None = None) -> Tensor:
    """x / y, which gives floats for integers too."""
    quotient = x / y if isinstance(x, Operand) or isinstance(y, Operand) else convert(x) / y
    return quotient if name is None else ops.Identity(quotient, name=name)


truediv = divide


def logical_xor(x: Any, y: Any, name: str = "LogicalXor") -> Tensor:
    """Whether exactly one of x and y is true."""
    return ops.NotEqual(ops.LogicalNot(x), ops.LogicalNot(y), name=name)


def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    """The angle of the point (x, y)."""
    return ops.Atan2(y, x, name=name)


def igamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The regularised lower incomplete gamma function."""
    return ops.Igamma(a, x, name=name)


def igammac(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The regularised upper incomplete gamma function."""
    return ops.Igammac(a, x, name=name)


def softplus(features: Any, name: str | None = None) -> Tensor:
    """log(1 + exp(features))."""
    return ops.Softplus(features, name=name)


def log_sigmoid(x: Any, name: str | None = None) -> Tensor:
    """log(sigmoid(x)), which stays finite."""
    return ops.Neg(ops.Softplus(ops.Neg(x)), name=name)


def abs(x: Any, name: str | None = None) -> Tensor:
    """The magnitude, which is real for complex numbers too."""
    x = convert(x)
    return ops.ComplexAbs(x, Tout=real_type(x.dtype), name=name) if x.dtype.is_complex else ops.Abs(x, name=name)


def real(input: Any, name: str | None = None) -> Tensor:
    """The real part."""
    x = convert(input)
    return ops.Real(x, Tout=real_type(x.dtype), name=name) if x.dtype.is_complex else x


def imag(input: Any, name: str | None = None) -> Tensor:
    """The imaginary part."""
    x = convert(input)
    return ops.Imag(x, Tout=real_type(x.dtype), name=name) if x.dtype.is_complex else ops.ZerosLike(x, name=name)


def angle(input: Any, name: str | None = None) -> Tensor:
    """The argument, from -pi to pi."""
    x = convert(input)
    if x.dtype.is_complex:
        return ops.Angle(x, Tout=real_type(x.dtype), name=name)
    return ops.Atan2(ops.ZerosLike(x), x + 0, name=name)  # adding 0 makes -0 positive


def conj(x: Any, name: str | None = None) -> Tensor:
    """The complex conjugate."""
    x = convert(x)
    return ops.Conj(x, name=name) if x.dtype.is_complex else x


def reduce_variance(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """The mean squared distance from the mean."""
    x = convert(input_tensor)
    check(not x.dtype.is_integer, f"a variance needs floats, not {x.dtype}; cast them first")
    return reduce_mean(real(squared_difference(x, reduce_mean(x, axis, True))), axis, keepdims, name)


def reduce_std(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """The square root of the variance."""
    return sqrt(reduce_variance(input_tensor, axis, keepdims), name)


def reduce_logsumexp(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """log(sum(exp(x))), without overflow."""
    x = convert(input_tensor)
    largest = reduce_max(x, axis, True)
    shift = ops.StopGradient(ops.SelectV2(is_finite(largest), largest, 0))
    return add(log(reduce_sum(exp(x - shift), axis, keepdims)), reduce_sum(shift, axis, keepdims), name)


def count_nonzero(
    input: Any, axis: Any = None, keepdims: bool | None = None, dtype: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """How many elements are not zero, false or empty."""
    x = convert(input)
    return cast(reduce_sum(cast(x != ops.ZerosLike(x), dtypes.int64), axis, bool(keepdims)), dtype, name)


def l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12, name: str | None = None) -> Tensor:
    """`x` scaled to length 1 along some axes. A squared length below `epsilon` counts as `epsilon`."""
    x = convert(x)
    scale = rsqrt(maximum(reduce_sum(real(x * conj(x)), axis, True), epsilon))
    return multiply(x, cast(scale, x.dtype), name)


def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """The mean of the rows with each id, or 0 if there are none."""
    counts = unsorted_segment_sum(ops.OnesLike(data), segment_ids, num_segments)
    return divide(unsorted_segment_sum(data, segment_ids, num_segments), maximum(counts, 1), name)


def top_k(input: Any, k: Any = 1, sorted: bool = True, index_type: Any = dtypes.int32, name: str | None = None) -> Any:
    """The `k` largest `values` along the last axis, largest first, and their `indices`."""
    return ops.TopKV2(input, k, index_type=index_type, name=name)


def in_top_k(targets: Any, predictions: Any, k: Any, name: str | None = None) -> Tensor:
    """Whether each row's target is among its `k` best predictions."""
    return ops.InTopKV2(predictions, targets, k, name=name)


def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """The count or total weight of each value: over all of `arr`, or with `axis=-1` in each row."""
    check(axis in (None, 0, -1), f"axis is None, 0 or -1, not {axis}")
    check(weights is None or not binary_output, "weights cannot go with binary_output")
    arr = convert(arr)
    size = maximum(reduce_max(arr), -1) + 1
    size = size if minlength is None else maximum(size, minlength)
    size = size if maxlength is None else minimum(size, maxlength)
    weights = convert([], dtypes.as_dtype(dtype)) if weights is None else weights
    if axis != -1:
        arr, weights = ops.Reshape(arr, [-1]), ops.Reshape(weights, [-1])
    return ops.DenseBincount(arr, size, weights, binary_output=binary_output, name=name)
