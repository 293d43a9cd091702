"""WAV files, as in `tf.audio`."""

from tfio.runtime.functions.audio_files import *
