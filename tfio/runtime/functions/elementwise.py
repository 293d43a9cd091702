"""Functions of each element."""

from collections.abc import Sequence
from typing import Any

from tfio import dtypes
from tfio.runtime.core import Op, Tensor, ops
from tfio.runtime.core.convert import convert
from tfio.runtime.core.operators import Operand, real_type
from tfio.runtime.functions.common import Function, Name, named

__all__ = [
    "abs", "acos", "acosh", "add", "add_n", "angle", "asin", "asinh", "atan", "atan2", "atanh", "bessel_i0",
    "bessel_i0e", "bessel_i1", "bessel_i1e", "betainc", "ceil", "conj", "cos", "cosh", "digamma", "divide",
    "divide_no_nan", "equal", "erf", "erfc", "erfinv", "exp", "expm1", "floor", "floordiv", "floormod", "greater",
    "greater_equal", "igamma", "igammac", "imag", "invert_permutation", "is_finite", "is_inf", "is_nan", "less",
    "less_equal", "lgamma", "log", "log1p", "log_sigmoid", "logical_and", "logical_not", "logical_or", "logical_xor",
    "maximum", "minimum", "mod", "multiply", "multiply_no_nan", "ndtri", "negative", "nextafter", "not_equal",
    "polygamma", "polyval", "pow", "real", "reciprocal", "reciprocal_no_nan", "rint", "round", "rsqrt", "scalar_mul",
    "sigmoid", "sign", "sin", "sinh", "softplus", "sqrt", "square", "squared_difference", "subtract", "tan", "tanh",
    "truediv", "xdivy", "xlog1py", "xlogy", "zeta",
]  # fmt: skip


def _unary(name: str, op: Op) -> Function:
    return named(lambda x, name=None: op(x, name=name), name, op)


def _binary(name: str, op: Op) -> Function:
    return named(lambda x, y, name=None: op(x, y, name=name), name, op)


acos = _unary("acos", ops.Acos)
acosh = _unary("acosh", ops.Acosh)
asin = _unary("asin", ops.Asin)
asinh = _unary("asinh", ops.Asinh)
atan = _unary("atan", ops.Atan)
atanh = _unary("atanh", ops.Atanh)
bessel_i0 = _unary("bessel_i0", ops.BesselI0)
bessel_i0e = _unary("bessel_i0e", ops.BesselI0e)
bessel_i1 = _unary("bessel_i1", ops.BesselI1)
bessel_i1e = _unary("bessel_i1e", ops.BesselI1e)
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
invert_permutation = _unary("invert_permutation", ops.InvertPermutation)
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


def add(x: Any, y: Any, name: Name = None) -> Tensor:
    """x + y, which joins strings."""
    is_text = (x if isinstance(x, Operand) else convert(y)).dtype is dtypes.string
    return (ops.Add if is_text else ops.AddV2)(x, y, name=name)


def add_n(inputs: Sequence[Any], name: Name = None) -> Tensor:
    """The sum of tensors of one shape."""
    return ops.AddN(list(inputs), name=name)


def divide(x: Any, y: Any, name: Name = None) -> Tensor:
    """x / y, which gives floats for integers too."""
    quotient = x / y if isinstance(x, Operand) or isinstance(y, Operand) else convert(x) / y
    return quotient if name is None else ops.Identity(quotient, name=name)


truediv = divide


def logical_xor(x: Any, y: Any, name: str = "LogicalXor") -> Tensor:
    """Whether exactly one of x and y is true."""
    return ops.NotEqual(ops.LogicalNot(x), ops.LogicalNot(y), name=name)


def atan2(y: Any, x: Any, name: Name = None) -> Tensor:
    """The angle of the point (x, y)."""
    return ops.Atan2(y, x, name=name)


def igamma(a: Any, x: Any, name: Name = None) -> Tensor:
    """The regularised lower incomplete gamma function."""
    return ops.Igamma(a, x, name=name)


def igammac(a: Any, x: Any, name: Name = None) -> Tensor:
    """The regularised upper incomplete gamma function."""
    return ops.Igammac(a, x, name=name)


def softplus(features: Any, name: Name = None) -> Tensor:
    """log(1 + exp(features))."""
    return ops.Softplus(features, name=name)


def log_sigmoid(x: Any, name: Name = None) -> Tensor:
    """log(sigmoid(x)), which stays finite."""
    return ops.Neg(ops.Softplus(ops.Neg(x)), name=name)


def abs(x: Any, name: Name = None) -> Tensor:
    """The magnitude, which is real for complex numbers too."""
    x = convert(x)
    return ops.ComplexAbs(x, Tout=real_type(x.dtype), name=name) if x.dtype.is_complex else ops.Abs(x, name=name)


def real(input: Any, name: Name = None) -> Tensor:
    """The real part."""
    x = convert(input)
    return ops.Real(x, Tout=real_type(x.dtype), name=name) if x.dtype.is_complex else x


def imag(input: Any, name: Name = None) -> Tensor:
    """The imaginary part."""
    x = convert(input)
    return ops.Imag(x, Tout=real_type(x.dtype), name=name) if x.dtype.is_complex else ops.ZerosLike(x, name=name)


def angle(input: Any, name: Name = None) -> Tensor:
    """The argument, from -pi to pi."""
    x = convert(input)
    if x.dtype.is_complex:
        return ops.Angle(x, Tout=real_type(x.dtype), name=name)
    return ops.Atan2(ops.ZerosLike(x), x + 0, name=name)  # adding 0 makes -0 positive


def conj(x: Any, name: Name = None) -> Tensor:
    """The complex conjugate."""
    x = convert(x)
    return ops.Conj(x, name=name) if x.dtype.is_complex else x


def scalar_mul(scalar: Any, x: Any, name: Name = None) -> Tensor:
    """`x` times a scalar."""
    x = convert(x)
    return multiply(ops.EnsureShape(convert(scalar, x.dtype), shape=()), x, name)


def reciprocal_no_nan(x: Any, name: Name = None) -> Tensor:
    """1 / x, but 0 wherever x is 0."""
    return divide_no_nan(1, convert(x), name)


def nextafter(x1: Any, x2: Any, name: Name = None) -> Tensor:
    """The float next to x1 in the direction of x2."""
    return ops.NextAfter(x1, x2, name=name)


def polyval(coeffs: Sequence[Any], x: Any, name: Name = None) -> Tensor:
    """The polynomial with these coefficients, highest power first."""
    total = ops.ZerosLike(x)
    for coefficient in coeffs:
        total = total * x + coefficient
    return ops.Identity(total, name=name)


def betainc(a: Any, b: Any, x: Any, name: Name = None) -> Tensor:
    """The regularised incomplete beta function."""
    return ops.Betainc(a, b, x, name=name)


def polygamma(a: Any, x: Any, name: Name = None) -> Tensor:
    """The `a`th derivative of `digamma`."""
    return ops.Polygamma(a, x, name=name)


def zeta(x: Any, q: Any, name: Name = None) -> Tensor:
    """The Hurwitz zeta function."""
    return ops.Zeta(x, q, name=name)
