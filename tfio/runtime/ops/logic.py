"""Comparing and choosing."""

from typing import Any

import numpy as np

from tfio import dtypes
from tfio.runtime.core import Array, ArrayModule, Batch, Op, Spec, Tensor, op, ops
from tfio.runtime.core.definition import Rule
from tfio.runtime.core.spec import broadcast_shapes
from tfio.runtime.ops.common import REALS
from tfio.runtime.ops.families import comparison, elementwise

Less = comparison("Less", REALS, lambda xp, x, y: x < y, "x < y.")
LessEqual = comparison("LessEqual", REALS, lambda xp, x, y: x <= y, "x <= y.")
Greater = comparison("Greater", REALS, lambda xp, x, y: x > y, "x > y.")
GreaterEqual = comparison("GreaterEqual", REALS, lambda xp, x, y: x >= y, "x >= y.")


def _equality(name: str, compare: Rule, mismatch: bool, doc: str) -> Op:
    def kernel(xp: ArrayModule, x: Array, y: Array, *, incompatible_shape_error: bool = True) -> Array:
        if not incompatible_shape_error:
            try:
                np.broadcast_shapes(x.shape, y.shape)
            except ValueError:
                return mismatch
        return compare(x, y)

    def shape(x: Spec, y: Spec, *, incompatible_shape_error: bool) -> Any:
        if incompatible_shape_error or () in (x.shape, y.shape) or (x.shape == y.shape and x.size is not None):
            return broadcast_shapes(x.shape, y.shape)
        return None

    equality = comparison(name, [t for t in dtypes.ALL if t.size or t is dtypes.string], kernel, doc)
    equality.shape(shape)
    stacked: Any = equality.batch_rule

    @equality.batch
    def batch_rule(batch: Batch, x: Tensor, y: Tensor, **attrs: bool) -> Any:
        may_mismatch = shape(x.spec, y.spec, **attrs) is None  # then each example gives a scalar
        return NotImplemented if may_mismatch else stacked(batch, x, y, **attrs)

    return equality


Equal = _equality("Equal", lambda x, y: x == y, False, "x == y.")
NotEqual = _equality("NotEqual", lambda x, y: x != y, True, "x != y.")

LogicalAnd = elementwise(Op("LogicalAnd", "x: bool, y: bool -> z: bool", lambda xp, x, y: x & y, doc="x and y."))
LogicalOr = elementwise(Op("LogicalOr", "x: bool, y: bool -> z: bool", lambda xp, x, y: x | y, doc="x or y."))
LogicalNot = elementwise(Op("LogicalNot", "x: bool -> y: bool", lambda xp, x: ~x, doc="not x."))


@elementwise
@op("condition: bool, t: T, e: T -> output: T", broadcasts=True)
def SelectV2(xp: ArrayModule, condition: Array, t: Array, e: Array) -> Array:
    """`t` where the condition holds and `e` elsewhere, all broadcast together."""
    return xp.where(condition, t, e)


@SelectV2.grad
def _select_grad(dy: Tensor, y: Tensor, condition: Tensor, t: Tensor, e: Tensor) -> Any:
    return None, lambda: ops.SelectV2(condition, dy, 0), lambda: ops.SelectV2(condition, 0, dy)
