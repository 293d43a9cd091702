"""An op's attributes, which are its kernel's keyword-only parameters. Each annotation gives a TensorFlow kind."""

import operator
import typing
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from tfio.dtypes import DType, as_dtype
from tfio.runtime.core.graph import Graph
from tfio.runtime.core.spec import Shape, to_shape

Array = Any  # a NumPy array, or a CuPy one
ArrayModule = Any  # numpy or cupy
Host = Annotated[np.ndarray, "host"]  # marks an input that a kernel reads on the host whatever the device
Ints = tuple[int, ...]

REQUIRED: Any = ...  # the default of an attribute that has none


class Attribute(NamedTuple):
    name: str
    kind: str  # as TensorFlow spells it, such as "list(int)"; "object" for what a GraphDef cannot hold
    default: Any
    normalize: Callable[[Any], Any]  # any reasonable spelling of a value, in the form that rules receive

    def __str__(self) -> str:
        return f"{self.name}: {self.kind}" + ("" if self.default is REQUIRED else f" = {self.default!r}")


def _unchanged(value: Any) -> Any:
    return value


_KINDS: dict[Any, tuple[str, Callable[[Any], Any]]] = {
    bool: ("bool", bool),
    int: ("int", operator.index),
    float: ("float", float),
    str: ("string", lambda value: value.decode() if isinstance(value, bytes) else value),
    bytes: ("string", lambda value: value.encode() if isinstance(value, str) else value),
    DType: ("type", as_dtype),
    Shape: ("shape", to_shape),
    np.ndarray: ("tensor", np.asarray),
    Graph: ("func", _unchanged),
}


def attribute(name: str, annotation: Any, default: Any) -> Attribute:
    """Describe one parameter. Without an annotation, the default's type serves."""
    annotation = annotation or type(default)
    if typing.get_origin(annotation) is tuple:
        kind, normalize = _KINDS[typing.get_args(annotation)[0]]
        return Attribute(name, f"list({kind})", default, lambda values: tuple(map(normalize, values)))
    kind, normalize = _KINDS.get(annotation, ("object", _unchanged))
    return Attribute(name, kind, default, normalize)
