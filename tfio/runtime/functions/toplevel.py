"""The functions that TensorFlow has at its top level, such as `tf.reshape` and `tf.reduce_sum`."""

from tfio.runtime.functions import arrays, casts, clipping, creation, indexing, printing, sorting
from tfio.runtime.functions.arrays import *
from tfio.runtime.functions.assertions import *
from tfio.runtime.functions.casts import *
from tfio.runtime.functions.clipping import *
from tfio.runtime.functions.creation import *
from tfio.runtime.functions.elementwise import *
from tfio.runtime.functions.elementwise import realdiv, truncatediv, truncatemod
from tfio.runtime.functions.indexing import *
from tfio.runtime.functions.matrices import *
from tfio.runtime.functions.printing import *
from tfio.runtime.functions.products import *
from tfio.runtime.functions.reductions import *
from tfio.runtime.functions.sorting import *

# Most of these are in `math`, `linalg` or `debugging` too.
__all__ = [
    "Assert", "abs", "acos", "acosh", "add", "add_n", "argmax", "argmin", "asin", "asinh", "assert_equal",
    "assert_greater", "assert_less", "assert_rank", "atan", "atan2", "atanh", "cos", "cosh", "cumsum", "divide", "eig",
    "eigvals", "einsum", "equal", "exp", "eye", "floor", "greater", "greater_equal", "less", "less_equal",
    "logical_and", "logical_not", "logical_or", "matmul", "maximum", "minimum", "multiply", "negative", "norm",
    "not_equal", "pow", "realdiv", "reduce_all", "reduce_any", "reduce_logsumexp", "reduce_max", "reduce_mean",
    "reduce_min", "reduce_prod", "reduce_sum", "round", "scalar_mul", "sigmoid", "sign", "sin", "sinh", "sqrt",
    "square", "subtract", "tan", "tanh", "tensordot", "truediv", "truncatediv", "truncatemod",
]  # fmt: skip
__all__ += arrays.__all__
__all__ += casts.__all__
__all__ += clipping.__all__
__all__ += creation.__all__
__all__ += indexing.__all__
__all__ += printing.__all__
__all__ += sorting.__all__
