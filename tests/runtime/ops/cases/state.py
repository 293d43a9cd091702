"""Variables and lists."""

from tests.runtime.ops.table import ints, normal, program, refused, strings

ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # the name that makes TensorFlow create a new resource each time


@program(normal(2, 3), normal(2, 3, seed=1))
def assignments(ops, x, y):
    handle = ops.VarHandleOp(dtype="float64", shape=[2, 3], shared_name=ANONYMOUS)
    before = ops.VarIsInitializedOp(handle)
    ops.AssignVariableOp(handle, x)
    first = ops.ReadVariableOp(handle, dtype="float64")
    ops.AssignAddVariableOp(handle, y)
    ops.AssignSubVariableOp(handle, x * x)
    return before, first, ops.ReadVariableOp(handle, dtype="float64"), ops.VarIsInitializedOp(handle)


def holding(ops, value, name=ANONYMOUS):
    shape = None if value.shape is None else list(value.shape)
    handle = ops.VarHandleOp(dtype=value.dtype, shape=shape, shared_name=name)
    ops.AssignVariableOp(handle, value)
    return handle


@program(normal(2, 3, 2), ints([[1, 0], [0, 2]]))
def look_ups(ops, x, indices):
    handle = holding(ops, x)
    ops.DisableCopyOnRead(handle)
    return (
        ops.ResourceGather(handle, indices[0], dtype="float64"),
        ops.ResourceGather(handle, indices, batch_dims=1, dtype="float64"),
        ops.ResourceGatherNd(handle, indices, dtype="float64"),
        ops.VariableShape(handle, out_type="int64"),
    )


@program(ints(3))
def counting(ops, start):
    handle = holding(ops, start)
    return [ops.ResourceCountUpTo(handle, limit=5, T="int32") for _ in range(2)]


@program(ints(3))
def counting_too_far(ops, start):
    return ops.ResourceCountUpTo(holding(ops, start), limit=3, T="int32")


@program(normal(2))
def destruction(ops, x):
    handle = holding(ops, x, "doomed")  # TensorFlow keeps an anonymous one for as long as its handle
    ops.DestroyResourceOp(handle)
    return ops.VarIsInitializedOp(handle)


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
    *[
        each.without("gradient", "vectorized", because="values pass through state, which hides them")
        for each in (assignments, look_ups, counting, destruction)
    ],
    refused(counting_too_far),
    list_from_tensor,
    list_with_unset_elements,
    list_of_strings,
]
