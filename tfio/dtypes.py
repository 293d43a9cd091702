"""TensorFlow's element types. NumPy and ml_dtypes are imported only when an array type is asked for."""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING, Any

from tfio.errors import InvalidArgumentError

if TYPE_CHECKING:
    import numpy as np

REF_OFFSET = 100  # TF1 graphs mark a reference to a variable by adding this to the enum value

_BY_ENUM: dict[int, DType] = {}
_BY_NAME: dict[str, DType] = {}


class DType:
    """An element type. There is one instance of each; it also equals its name and its NumPy type.

    `size` is the bytes that one element takes in a checkpoint: 1 for types narrower than a byte, and 0 for
    string, resource and variant, which have no fixed width.
    """

    def __init__(self, name: str, enum: int, size: int, kind: str, array_type: str | None = None) -> None:
        self.name = name
        self.as_datatype_enum = enum
        self.size = size
        self.is_bool = kind == "bool"
        self.is_floating = kind == "float"
        self.is_complex = kind == "complex"
        self.is_integer = kind in ("int", "uint")
        self.is_unsigned = kind == "uint"
        self.is_quantized = kind == "quantized"
        self._array_type = array_type or f"numpy.{name}"
        _BY_ENUM[enum] = _BY_NAME[name] = self

    @functools.cached_property
    def numpy(self) -> np.dtype:
        """The dtype of arrays that hold this type. Quantized types are bare integers; strings are objects."""
        import numpy as np

        module, name = self._array_type.split(".")
        return np.dtype(getattr(importlib.import_module(module), name))

    @property
    def as_numpy_dtype(self) -> type:
        """The NumPy scalar type, as in TensorFlow."""
        return self.numpy.type

    @property
    def min(self) -> Any:
        return self._limits().min

    @property
    def max(self) -> Any:
        return self._limits().max

    def _limits(self) -> Any:
        import ml_dtypes  # its finfo and iinfo cover NumPy's own types too

        return (ml_dtypes.finfo if self.is_floating else ml_dtypes.iinfo)(self.numpy)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, DType):
            return self is other
        try:
            return self is as_dtype(other)
        except InvalidArgumentError:
            return False

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tfio.dtypes.{self.name}"

    def __str__(self) -> str:
        return self.name


def _narrow(name: str, enum: int, size: int, kind: str) -> DType:
    return DType(name, enum, size, kind, f"ml_dtypes.{name}")


float32 = DType("float32", 1, 4, "float")
float64 = DType("float64", 2, 8, "float")
int32 = DType("int32", 3, 4, "int")
uint8 = DType("uint8", 4, 1, "uint")
int16 = DType("int16", 5, 2, "int")
int8 = DType("int8", 6, 1, "int")
string = DType("string", 7, 0, "object", "numpy.object_")
complex64 = DType("complex64", 8, 8, "complex")
int64 = DType("int64", 9, 8, "int")
bool_ = DType("bool", 10, 1, "bool")
qint8 = DType("qint8", 11, 1, "quantized", "numpy.int8")
quint8 = DType("quint8", 12, 1, "quantized", "numpy.uint8")
qint32 = DType("qint32", 13, 4, "quantized", "numpy.int32")
bfloat16 = _narrow("bfloat16", 14, 2, "float")
qint16 = DType("qint16", 15, 2, "quantized", "numpy.int16")
quint16 = DType("quint16", 16, 2, "quantized", "numpy.uint16")
uint16 = DType("uint16", 17, 2, "uint")
complex128 = DType("complex128", 18, 16, "complex")
float16 = DType("float16", 19, 2, "float")
resource = DType("resource", 20, 0, "object", "numpy.object_")
variant = DType("variant", 21, 0, "object", "numpy.object_")
uint32 = DType("uint32", 22, 4, "uint")
uint64 = DType("uint64", 23, 8, "uint")
float8_e5m2 = _narrow("float8_e5m2", 24, 1, "float")
float8_e4m3fn = _narrow("float8_e4m3fn", 25, 1, "float")
float8_e4m3fnuz = _narrow("float8_e4m3fnuz", 26, 1, "float")
float8_e4m3b11fnuz = _narrow("float8_e4m3b11fnuz", 27, 1, "float")
float8_e5m2fnuz = _narrow("float8_e5m2fnuz", 28, 1, "float")
int4 = _narrow("int4", 29, 1, "int")
uint4 = _narrow("uint4", 30, 1, "uint")
int2 = _narrow("int2", 31, 1, "int")
uint2 = _narrow("uint2", 32, 1, "uint")
float4_e2m1fn = _narrow("float4_e2m1fn", 33, 1, "float")

ALL = tuple(_BY_ENUM.values())

_BY_NAME.update(half=float16, float=float32, double=float64)


def as_dtype(value: Any) -> DType:
    """The type meant by a `DType` (tfio's or TensorFlow's), a name, an enum value or a NumPy type."""
    if isinstance(value, DType):
        return value
    value = getattr(value, "as_datatype_enum", value)
    if isinstance(value, int):
        found = _BY_ENUM.get(value) or _BY_ENUM.get(value - REF_OFFSET)
    elif isinstance(value, str):
        found = _BY_NAME.get(value)
    else:
        found = _from_numpy(value)
    if found is None:
        raise InvalidArgumentError(f"{value!r} is not a TensorFlow data type")
    return found


def _from_numpy(value: Any) -> DType | None:
    import numpy as np

    return _from_numpy_dtype(np.dtype(value)) if isinstance(value, np.dtype | type) else None


@functools.lru_cache  # a NumPy dtype takes microseconds to spell its name
def _from_numpy_dtype(dtype: np.dtype) -> DType | None:
    if dtype.kind in "OSUT":
        return string
    if dtype.names:  # TensorFlow's own quantized arrays are records with one field, named for the type
        return _BY_NAME.get(dtype.names[0]) if len(dtype.names) == 1 and dtype.names[0].startswith("q") else None
    return _BY_NAME.get(dtype.name)
