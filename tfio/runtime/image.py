"""Image functions, as in `tf.image`. Images are [height, width, channels], or batches of them."""

from tfio.runtime.functions.image_boxes import *
from tfio.runtime.functions.image_files import *
from tfio.runtime.functions.image_geometry import *
from tfio.runtime.functions.image_measures import *
from tfio.runtime.functions.image_random import *
from tfio.runtime.functions.image_values import *
