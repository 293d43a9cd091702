"""Reading a checkpoint's tensors onto a device."""

from collections.abc import Iterable, Sequence

from tfio.checkpoint.loading import load_all
from tfio.checkpoint.opening import Checkpoint, opened
from tfio.checkpoint.stored import StoredTensor
from tfio.filesystems import PathLike
from tfio.runtime.core import Tensor, placement
from tfio.runtime.core.device import CPU, Device, HostDevice


def load_tensors(
    path: Checkpoint | PathLike, device: str | Device | None = None, names: Iterable[str] | None = None
) -> dict[str, Tensor]:
    """Read and verify all tensors, or those in `names`, onto `device`, which by default is the current one.

    It reads whatever `tfio.load` does. A GPU is filled through a few staging buffers, so the checkpoint need not fit
    in host memory.
    """
    with placement.device(device or ""):
        target = placement.scope.get().device or CPU
    with opened(path) as checkpoint:
        return checkpoint.load_with(lambda tensors: load_onto(target, tensors), names)


def load_onto(device: Device, tensors: Sequence[StoredTensor]) -> dict[str, Tensor]:
    """The tensors on a device, by name. A device that has its own way to read them has a `load` method."""
    if hasattr(device, "load"):
        return device.load(tensors)
    if isinstance(device, HostDevice):
        arrays = load_all(tensors, mmap=False)
        return {tensor.name: device.wrap(arrays[tensor.name], tensor.dtype) for tensor in tensors}
    return {tensor.name: device.copy_in(tensor.read(), tensor.dtype) for tensor in tensors}
