"""Functions of the bits of integers, as in `tf.bitwise`."""

from tfio.runtime.functions.bits import *
