"""Which nodes have compiled kernels, and how each becomes launches.

Kernels check nothing, so a rule accepts only a node whose shapes it has seen to agree. The others are left to the op's
own kernel, which has the words for what is wrong.
"""

from tfio.runtime.devices.cpu.lowering import arrays, images, layers
from tfio.runtime.devices.cpu.lowering.arrays import VIEW_OPS
from tfio.runtime.devices.cpu.lowering.rules import Lowering, lowering, operands

__all__ = ["VIEW_OPS", "Lowering", "arrays", "images", "layers", "lowering", "operands"]
