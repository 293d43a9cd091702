"""Variables. A resource tensor is a handle: a scalar object array that holds the state."""

import threading
from collections.abc import Callable

from tfio import dtypes
from tfio.dtypes import DType
from tfio.errors import FailedPreconditionError
from tfio.runtime.core import Array, ArrayModule, Shape, Spec, State, op
from tfio.runtime.core.spec import is_compatible
from tfio.runtime.ops.common import NUMBERS, check, scalar_shape


class VariableState:
    """A variable's current value. Updates replace the array and never change it.

    So a read copies nothing, and whatever was derived from a value is still valid while `value` is the same object.
    """

    def __init__(self, spec: Spec, name: str) -> None:
        self.spec = spec
        self.name = name
        self.value: Array | None = None
        self.lock = threading.Lock()

    def read(self, dtype: DType) -> Array:
        if self.value is None:
            raise FailedPreconditionError(f"the variable {self.name!r} has no value yet; assign or restore it first")
        self.check_type(dtype)
        return self.value

    def check_type(self, dtype: DType) -> None:
        check(dtype is self.spec.dtype, f"the variable {self.name!r} is {self.spec.dtype}, not {dtype}")

    def update(self, dtype: DType, change: Callable[[Array], Array]) -> None:
        """Replace the value with `change(value)`, atomically."""
        with self.lock:
            self.value = change(self.read(dtype))


def variable_state(resource: Array) -> VariableState:
    state = resource.item()
    check(isinstance(state, VariableState), "the resource is not a variable")
    return state


def variable_shape(resource: Spec) -> Shape:
    return resource.content.shape if resource.content else None


@op("-> resource: resource", state=State.READS, ignored=["container", "debug_name", "allowed_devices"])
def VarHandleOp(*, shared_name: str = "", dtype: DType, shape: Shape) -> Array:
    """A new variable without a value. Handles that a loaded model shares by name are merged when it is imported."""
    return VariableState(Spec(dtype, shape), shared_name)


VarHandleOp.shape(lambda *, shared_name, dtype, shape: Spec(dtypes.resource, (), content=Spec(dtype, shape)))


@op("resource: resource -> value: dtype", state=State.READS)
def ReadVariableOp(xp: ArrayModule, resource: Array, *, dtype: DType) -> Array:
    """A variable's value."""
    return variable_state(resource).read(dtype)


ReadVariableOp.shape(lambda resource, *, dtype: variable_shape(resource))
ReadVariableOp.grad(lambda dy, y, resource, *, dtype: dy)  # a handle's gradient is that of its value


@op("resource: resource -> is_initialized: bool", state=State.READS)
def VarIsInitializedOp(resource: Array) -> Array:
    """Whether a variable has a value."""
    return variable_state(resource).value is not None


VarIsInitializedOp.shape(scalar_shape)


@op("resource: resource, value: dtype ->", state=State.WRITES)
def AssignVariableOp(
    xp: ArrayModule, resource: Array, value: Array, *, dtype: DType, validate_shape: bool = False
) -> None:
    """Set a variable."""
    state = variable_state(resource)
    state.check_type(dtype)
    check(not validate_shape or is_compatible(state.spec.shape, value.shape), f"{state.name!r} is {state.spec}")
    with state.lock:
        state.value = value


def _combine(xp: ArrayModule, resource: Array, value: Array, dtype: DType, combine: Callable[..., Array]) -> None:
    def change(old: Array) -> Array:
        check(old.shape == value.shape, f"the variable has the shape {list(old.shape)}")
        return xp.asarray(combine(xp.asarray(old), value))

    variable_state(resource).update(dtype, change)


@op("resource: resource, value: dtype ->", state=State.WRITES, dtype=NUMBERS)
def AssignAddVariableOp(xp: ArrayModule, resource: Array, value: Array, *, dtype: DType) -> None:
    """Add to a variable."""
    _combine(xp, resource, value, dtype, xp.add)


@op("resource: resource, value: dtype ->", state=State.WRITES, dtype=NUMBERS)
def AssignSubVariableOp(xp: ArrayModule, resource: Array, value: Array, *, dtype: DType) -> None:
    """Subtract from a variable."""
    _combine(xp, resource, value, dtype, xp.subtract)
