"""Matrix products, norms, diagonals and factorisations, as in `tf.linalg`. Leading axes are a batch of matrices."""

from tfio.runtime.functions.matrices import *
from tfio.runtime.functions.products import *
from tfio.runtime.functions.reductions import l2_normalize as l2_normalize
