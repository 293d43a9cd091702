"""Reading and parsing files and records, as in `tf.io`."""

from tfio.runtime.functions.image_files import *
from tfio.runtime.functions.records import *
