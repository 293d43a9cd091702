"""Elementwise functions, reductions, scans and segments, as in `tf.math`."""

from tfio.runtime.functions.activations import log_softmax as log_softmax
from tfio.runtime.functions.activations import softmax as softmax
from tfio.runtime.functions.activations import softsign as softsign
from tfio.runtime.functions.elementwise import *
from tfio.runtime.functions.reductions import *
