"""Lists that grow, lists that are filled many elements at a time, and optionals."""

from tests.runtime.ops.table import ints, normal, program, refused

DOUBLE = {"element_dtype": "float64"}


def stacked(ops, items, shape=(2,)):
    return ops.TensorListStack(items, list(shape), **DOUBLE)


@program(normal(2), normal(2, seed=1))
def push_and_pop(ops, x, y):
    items = ops.EmptyTensorList([-1], -1, **DOUBLE)
    for item in (x, x * y, y * y):
        items = ops.TensorListPushBack(items, item)
    items, last = ops.TensorListPopBack(items, [2], **DOUBLE)
    return stacked(ops, items), last, ops.Reshape(ops.TensorListElementShape(items, shape_type="int64"), [-1])


@program(normal(4, 2), ints([3, 0]))
def gather(ops, x, indices):
    return ops.TensorListGather(ops.TensorListFromTensor(x, [2]), indices, [2], **DOUBLE)


@program(normal(2, 2), ints([3, 0]))
def scatter(ops, x, indices):
    lists = ops.TensorListScatter(x, indices, [2]), ops.TensorListScatterV2(x * x, indices, [2], 6)
    return [stacked(ops, items) for items in lists]


@program(normal(4, 2), normal(2, 2))
def scatter_into_list(ops, x, rows):
    return stacked(ops, ops.TensorListScatterIntoExistingList(ops.TensorListFromTensor(x, [2]), rows, [2, 1]))


@program(normal(5, 2), ints([2, 0, 3], "int64"))
def split_and_concat(ops, x, lengths):
    items = ops.TensorListSplit(x, [-1, 2], lengths)
    return ops.TensorListConcatV2(items, [-1, 2], [], **DOUBLE), ops.TensorListGetItem(items, 2, [-1, 2], **DOUBLE)


@program(normal(3, 2))
def concat_with_unset_elements(ops, x):
    items = ops.TensorListSetItem(ops.TensorListReserve([-1, 2], 3, **DOUBLE), 1, x)
    return ops.TensorListConcatV2(items, [-1, 2], [1, 3, 2], **DOUBLE)


@program(normal(2, 3, 2))
def concat(ops, x):
    return ops.TensorListConcat(ops.TensorListFromTensor(x, [3, 2]), element_shape=[None, 2], **DOUBLE)


@program(normal(2))
def set_past_the_end(ops, x):
    items = ops.TensorListReserve([2], 1, **DOUBLE)
    return stacked(ops, ops.TensorListSetItem(items, 3, x, resize_if_index_out_of_bounds=True))


@program(normal(3, 2), normal(2, 2))
def vectors_of_lists(ops, x, rows):
    lists = ops.Pack([ops.TensorListFromTensor(x, [2]), ops.TensorListFromTensor(rows, [2])])
    lists = ops.TensorListConcatLists(lists, ops.TensorListPushBackBatch(lists, rows), **DOUBLE)
    return [stacked(ops, items) for items in ops.Unpack(lists, num=2)]


@program(normal(2), normal(3))
def optionals(ops, x, y):
    some = ops.OptionalFromValue([x * x, y])
    values = ops.OptionalGetValue(some, output_types=["float64"] * 2, output_shapes=[[2], [None]])
    return values, ops.OptionalHasValue(some), ops.OptionalHasValue(ops.OptionalNone())


def misuse(function):
    """`function(ops, items)` is refused for a list of three pairs."""

    @program(normal(3, 2))
    def misused_list(ops, x):
        return function(ops, ops.TensorListFromTensor(x, [2]))

    return refused(misused_list)


CASES = [
    push_and_pop,
    gather,
    scatter,
    scatter_into_list,
    split_and_concat,
    concat_with_unset_elements,
    concat,
    set_past_the_end,
    vectors_of_lists.without("gradient", because="TensorFlow has none"),
    optionals,
    misuse(lambda ops, items: ops.TensorListGetItem(items, 3, [2], **DOUBLE)),
    misuse(lambda ops, items: ops.TensorListGetItem(items, 0, [2], element_dtype="float32")),
    misuse(lambda ops, items: ops.TensorListGather(items, [0, 3], [2], **DOUBLE)),
    misuse(lambda ops, items: ops.TensorListSetItem(items, 3, normal(2))),
    misuse(lambda ops, items: ops.TensorListSetItem(items, 0, normal(3))),
    misuse(lambda ops, items: ops.TensorListPushBack(items, normal(3))),
    misuse(lambda ops, items: ops.TensorListStack(items, [2], num_elements=2, **DOUBLE)),
    misuse(lambda ops, items: stacked(ops, items, [3])),
    misuse(lambda ops, items: ops.TensorListResize(items, -1)),
    misuse(lambda ops, _: ops.TensorListPushBack(ops.EmptyTensorList([2], 0, **DOUBLE), normal(2))),
    misuse(lambda ops, _: ops.TensorListPopBack(ops.EmptyTensorList([2], -1, **DOUBLE), [2], **DOUBLE)),
    misuse(lambda ops, _: stacked(ops, ops.TensorListReserve([-1], 2, **DOUBLE), [-1])),
    misuse(lambda ops, _: ops.TensorListSplit(normal(3), [-1], [1, 1])),
    misuse(lambda ops, _: ops.OptionalGetValue(ops.OptionalNone(), output_types=["int32"], output_shapes=[[]])),
]
