"""The functions that TensorFlow has at its top level, such as `tf.reshape` and `tf.reduce_sum`."""

from tfio.runtime.functions import arrays, casts, clipping, creation, indexing, sorting
from tfio.runtime.functions.arrays import *
from tfio.runtime.functions.casts import *
from tfio.runtime.functions.clipping import *
from tfio.runtime.functions.creation import *
from tfio.runtime.functions.elementwise import *
from tfio.runtime.functions.indexing import *
from tfio.runtime.functions.matrices import *
from tfio.runtime.functions.products import *
from tfio.runtime.functions.reductions import *
from tfio.runtime.functions.sorting import *

# These are in `math` or `linalg` too.
__all__ = [
    "abs", "acos", "acosh", "add", "add_n", "argmax", "argmin", "asin", "asinh", "atan", "atan2", "atanh", "cos",
    "cosh", "cumsum", "divide", "eig", "eigvals", "einsum", "equal", "exp", "eye", "floor", "greater", "greater_equal",
    "less", "less_equal", "logical_and", "logical_not", "logical_or", "matmul", "maximum", "minimum", "multiply",
    "negative", "norm", "not_equal", "pow", "reduce_all", "reduce_any", "reduce_logsumexp", "reduce_max", "reduce_mean",
    "reduce_min", "reduce_prod", "reduce_sum", "round", "scalar_mul", "sigmoid", "sign", "sin", "sinh", "sqrt",
    "square", "subtract", "tan", "tanh", "tensordot", "truediv",
]  # fmt: skip
__all__ += arrays.__all__
__all__ += casts.__all__
__all__ += clipping.__all__
__all__ += creation.__all__
__all__ += indexing.__all__
__all__ += sorting.__all__
