"""Variables and lists."""

from tests.runtime.ops.table import normal, program, strings


@program(normal(2, 3), normal(2, 3, seed=1))
def assignments(ops, x, y):
    handle = ops.VarHandleOp(dtype="float64", shape=[2, 3], shared_name="cd2c89b7-88b7-44c8-ad83-06c2a9158347")
    before = ops.VarIsInitializedOp(handle)
    ops.AssignVariableOp(handle, x)
    first = ops.ReadVariableOp(handle, dtype="float64")
    ops.AssignAddVariableOp(handle, y)
    ops.AssignSubVariableOp(handle, x * x)
    return before, first, ops.ReadVariableOp(handle, dtype="float64"), ops.VarIsInitializedOp(handle)


@program(normal(3, 2), normal(2))
def list_from_tensor(ops, x, row):
    items = ops.TensorListFromTensor(x, [2])
    items = ops.TensorListSetItem(items, 0, row * ops.TensorListGetItem(items, 2, [2], element_dtype="float64"))
    return ops.TensorListStack(items, [2], element_dtype="float64"), ops.TensorListLength(items)


@program(normal(2))
def list_with_unset_elements(ops, row):
    items = ops.TensorListSetItem(ops.TensorListReserve([2], 40, element_dtype="float64"), 35, row)
    return [
        ops.TensorListStack(ops.TensorListResize(items, size), [2], element_dtype="float64") for size in (0, 36, 70)
    ]


@program(strings(["a", "b"]))
def list_of_strings(ops, words):
    return ops.TensorListStack(ops.TensorListFromTensor(words, -1), -1, element_dtype="string")


CASES = [
    assignments.without("gradient", "vectorized", because="values pass through state, which hides them"),
    list_from_tensor,
    list_with_unset_elements,
    list_of_strings,
]
