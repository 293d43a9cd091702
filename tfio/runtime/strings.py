"""String functions, as in `tf.strings`. A string is bytes, and text is UTF-8 unless a function takes an encoding."""

from tfio.runtime.functions.text import *
