"""Ops that exist only in files, as the registered ops that do their work."""

from collections.abc import Callable
from typing import Any

from tfio.runtime.core import Tensor
from tfio.runtime.core.convert import convert
from tfio.runtime.importer import tensor_arrays


def _device_index(*, device_names: tuple[bytes, ...] = (), **_: Any) -> list[Tensor]:
    return [convert([*device_names, b"CPU"].index(b"CPU"))]


# Each takes a node's inputs and attributes, and gives its outputs.
LOWERINGS: dict[str, Callable[..., list[Tensor]]] = {
    **tensor_arrays.LOWERINGS,
    "DeviceIndex": _device_index,
    "DestroyTemporaryVariable": lambda value, **_: [value],
}
