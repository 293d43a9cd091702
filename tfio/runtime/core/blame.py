"""Saying which op, inputs and node an error came from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tfio.errors import InvalidArgumentError, OpError, ResourceExhaustedError
from tfio.runtime.core.spec import format_shape

if TYPE_CHECKING:
    from tfio.runtime.core.definition import Op

# What array libraries raise for bad shapes, indices and sizes, so that a kernel need not check what they check.
KERNEL_ERRORS = (OpError, ValueError, IndexError, ArithmeticError, MemoryError)

_INPUTS_SHOWN = 8


def blame(error: Exception, op: Op, inputs: Sequence[Any]) -> OpError:
    """`error` as a tfio error that names the op and its inputs, which are tensors, specs or arrays."""
    shown = [f"{x.dtype}{format_shape(x.shape)}" for x in inputs[:_INPUTS_SHOWN]]
    if len(inputs) > _INPUTS_SHOWN:
        shown.append(f"and {len(inputs) - _INPUTS_SHOWN} more")
    kind = ResourceExhaustedError if isinstance(error, MemoryError) else InvalidArgumentError
    return (type(error) if isinstance(error, OpError) else kind)(f"{op.name}({', '.join(shown)}): {error}")


def explain(error: Exception, op: Op, inputs: Sequence[Any], attrs: Any) -> OpError:
    """`blame` for a kernel's error. The shape rule's words, if it also refuses, are clearer than NumPy's."""
    if op.shape_rule is not None and not isinstance(error, OpError):
        try:
            op.call_rule(op.shape_rule, [x.spec for x in inputs], attrs)
        except KERNEL_ERRORS as refusal:
            error = refusal if isinstance(refusal, OpError) else error
    return blame(error, op, inputs)


def at_node(error: OpError, node: str, graph: str) -> OpError:
    """Add a line to `error` that names a node. Nested graphs each add theirs, innermost first."""
    error.args = (f"{error.message}\n  at node {node!r} of {graph!r}",)
    return error
