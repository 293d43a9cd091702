"""Loss functions, as in `keras.losses`."""

from tfio.runtime.functions.losses import *
