"""Neural-network functions, as in `tf.nn`."""

from tfio.runtime.functions.activations import *
from tfio.runtime.functions.arrays import space_to_batch as space_to_batch
from tfio.runtime.functions.elementwise import sigmoid as sigmoid
from tfio.runtime.functions.elementwise import softplus as softplus
from tfio.runtime.functions.elementwise import tanh as tanh
from tfio.runtime.functions.entropies import *
from tfio.runtime.functions.layers import *
from tfio.runtime.functions.reductions import in_top_k as in_top_k
from tfio.runtime.functions.reductions import l2_normalize as l2_normalize
from tfio.runtime.functions.reductions import top_k as top_k
from tfio.runtime.functions.reductions import zero_fraction as zero_fraction
from tfio.runtime.functions.windows import *
