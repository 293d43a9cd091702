"""Lookup tables."""

import numpy as np

from tests.runtime.ops.table import ints, normal, program, refused, strings

WORDS, IDS = strings(["a", "bé", "", "d"]), ints([5, -1, 2**40, 0], "int64")
PAIRS = np.stack([IDS, IDS[::-1]], 1)


def types(keys, values):
    return {"key_dtype": keys.dtype, "value_dtype": values.dtype}


def static(keys, values, default, fill):
    @program(keys, values, default)
    def static_table(ops, keys, values, default):
        table = ops.AnonymousHashTable(**types(keys, values))
        for _ in range(2):
            getattr(ops, fill)(table, keys[1:], values[1:])
        return ops.LookupTableFindV2(table, ops.Reshape(keys, [2, 2]), default), ops.LookupTableSizeV2(table)

    return static_table


def mutable(make, keys, values, default):
    @program(keys, values, default)
    def mutable_table(ops, keys, values, default):
        table = make(ops, **types(keys, values))
        found = []
        for change in (
            lambda: ops.LookupTableInsertV2(table, keys[1:], values[:-1]),
            lambda: ops.LookupTableInsertV2(table, keys[:2], values[2:]),
            lambda: ops.LookupTableRemoveV2(table, keys[2:3]),
        ):
            change()
            found += [ops.LookupTableFindV2(table, keys, default), ops.LookupTableSizeV2(table)]
        copy = make(ops, **types(keys, values))
        ops.LookupTableImportV2(copy, *ops.LookupTableExportV2(table, Tkeys=keys.dtype, Tvalues=values.dtype))
        return found, ops.LookupTableFindV2(copy, keys, default)

    return mutable_table


def scalars(ops, **attrs):
    return ops.AnonymousMutableHashTable(**attrs)


def vectors(ops, **attrs):
    return ops.AnonymousMutableHashTableOfTensors(value_shape=[3], **attrs)


def dense(empty, deleted, shape=()):
    def make(ops, key_dtype, **attrs):
        reserved = [np.array(key, object if isinstance(key, bytes) else "int64") for key in (empty, deleted)]
        return ops.AnonymousMutableDenseHashTable(*reserved, value_shape=shape, initial_num_buckets=4, **attrs)

    return make


def buckets(make, keys):
    """TensorFlow can only load a dense table whose keys are in the buckets where it would have put them."""

    @program(keys)
    def exported_buckets(ops, keys):
        table = make(ops, key_dtype=keys.dtype, value_dtype="int64")
        ops.LookupTableInsertV2(table, keys, IDS)
        return ops.LookupTableExportV2(table, Tkeys=keys.dtype, Tvalues="int64")

    return exported_buckets.without("shapes", because="the ranks depend on the kind of table")


def misuse(make, function):
    @program()
    def misused_table(ops):
        return function(ops, make(ops, key_dtype="string", value_dtype="int64"))

    return refused(misused_table)


def unfilled(ops, **attrs):
    return ops.AnonymousHashTable(**attrs)


WORKING = [
    static(WORDS, IDS, ints(-7, "int64"), "LookupTableImportV2"),
    static(IDS, WORDS, strings("?"), "InitializeTableV2"),
    static(IDS, IDS[::-1], ints(9, "int64"), "LookupTableImportV2"),
    static(ints([1, 2, 3, 4]), normal(4, dtype="float32"), np.array(0, "float32"), "InitializeTableV2"),
    static(WORDS, np.array([True, True, False, True]), np.array(False), "InitializeTableV2"),
    mutable(scalars, WORDS, IDS, ints(-7, "int64")),
    mutable(scalars, IDS, WORDS, WORDS),
    mutable(vectors, WORDS, normal(4, 3), normal(3)),
    mutable(vectors, IDS, normal(4, 3), normal(4, 3, seed=1)),
    mutable(dense(b"<empty>", b"<deleted>"), WORDS, IDS, ints(-7, "int64")),
    mutable(dense(7, 8, [3]), IDS, normal(4, 3), normal(3)),
    mutable(dense([7, 7], [8, 8]), PAIRS, IDS, ints(-7, "int64")),
    buckets(dense(b"<empty>", b"<deleted>"), WORDS),
    buckets(dense(7, 8), IDS),
    buckets(dense([7, 7], [8, 8]), PAIRS),
]

CASES = [
    *[each.without("gradient", "vectorized", because="values pass through state") for each in WORKING],
    misuse(unfilled, lambda ops, table: ops.LookupTableFindV2(table, WORDS, IDS[0])),
    misuse(unfilled, lambda ops, table: ops.InitializeTableV2(table, WORDS[[0, 0]], IDS[:2])),
    misuse(unfilled, lambda ops, table: ops.InitializeTableV2(table, WORDS, IDS[:2])),
    misuse(unfilled, lambda ops, table: ops.LookupTableInsertV2(table, WORDS, IDS)),
    misuse(scalars, lambda ops, table: ops.LookupTableFindV2(table, IDS, IDS[0])),
    misuse(scalars, lambda ops, table: ops.LookupTableFindV2(table, WORDS, IDS[:2])),
    misuse(vectors, lambda ops, table: ops.LookupTableInsertV2(table, WORDS, IDS)),
    misuse(dense(b"a", b"z"), lambda ops, table: ops.LookupTableInsertV2(table, WORDS, IDS)),
    misuse(dense(b"a", b"a"), lambda ops, table: ops.LookupTableSizeV2(table)),
]
