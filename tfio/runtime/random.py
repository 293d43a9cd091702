"""Random numbers, as in `tf.random`."""

from tfio.runtime.functions.generators import *
from tfio.runtime.functions.sampling import *
