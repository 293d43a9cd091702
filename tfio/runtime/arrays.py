"""Making, reshaping, joining and indexing tensors, with TensorFlow's names and arguments."""

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.runtime.core import Tensor, ops
from tfio.runtime.core.convert import convert
from tfio.runtime.ops.common import check, dims_of, rank_of, shape_of
from tfio.runtime.tensors import convert_to_tensor

__all__ = [
    "batch_to_space",
    "bitcast",
    "boolean_mask",
    "broadcast_to",
    "cast",
    "concat",
    "dynamic_partition",
    "dynamic_stitch",
    "ensure_shape",
    "expand_dims",
    "fill",
    "gather",
    "gather_nd",
    "identity",
    "linspace",
    "meshgrid",
    "one_hot",
    "ones",
    "ones_like",
    "pad",
    "range",
    "rank",
    "repeat",
    "reshape",
    "reverse",
    "reverse_sequence",
    "roll",
    "scatter_nd",
    "searchsorted",
    "sequence_mask",
    "shape",
    "size",
    "slice",
    "space_to_batch",
    "split",
    "squeeze",
    "stack",
    "stop_gradient",
    "tensor_scatter_nd_add",
    "tensor_scatter_nd_max",
    "tensor_scatter_nd_min",
    "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update",
    "tile",
    "transpose",
    "unique",
    "unique_with_counts",
    "unstack",
    "where",
    "zeros",
    "zeros_like",
]


def _zero(dtype: Any) -> Any:
    dtype = dtypes.as_dtype(dtype)
    return b"" if dtype is dtypes.string else np.zeros((), dtype.numpy)


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """Zeros, or empty strings."""
    return ops.Fill(shape, _zero(dtype), name=name)


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """Ones."""
    return ops.Fill(shape, np.ones((), dtypes.as_dtype(dtype).numpy), name=name)


def zeros_like(input: Any, dtype: Any = None, name: str | None = None) -> Tensor:
    """Zeros in the shape of `input`, and by default of its type."""
    return ops.ZerosLike(input, name=name) if dtype is None else zeros(ops.Shape(input), dtype, name)


def ones_like(input: Any, dtype: Any = None, name: str | None = None) -> Tensor:
    """Ones in the shape of `input`, and by default of its type."""
    return ops.OnesLike(input, name=name) if dtype is None else ones(ops.Shape(input), dtype, name)


def fill(dims: Any, value: Any, name: str | None = None) -> Tensor:
    """A tensor of this shape with `value` everywhere."""
    return ops.Fill(dims, value, name=name)


def range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str = "range") -> Tensor:
    """Numbers `delta` apart, as Python's `range` gives them. Without `dtype` they take the arguments' widest type."""
    bounds = (0, start, delta) if limit is None else (start, limit, delta)
    if dtype is None:
        widths = [dtypes.int32, dtypes.int64, dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64]
        dtype = max((convert(bound).dtype for bound in bounds), key=widths.index)
    return ops.Range(*[cast(convert(bound, dtypes.as_dtype(dtype)), dtype) for bound in bounds], name=name)


def linspace(start: Any, stop: Any, num: Any, name: str | None = None, axis: int = 0) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, along a new axis."""
    start = convert(start)
    ends = ops.AddV2(ops.ZerosLike(start), stop), ops.AddV2(start, ops.ZerosLike(convert(stop, start.dtype)))
    last, first = (expand_dims(cast(end, dtypes.float64) if end.dtype.is_integer else end, axis) for end in ends)
    sizes = [1] * rank_of(first)
    sizes[axis] = -1
    steps = reshape(range(num), sizes)
    count = cast(ops.Maximum(num - 1, 1), steps.dtype)
    values = first + (last - first) / cast(count, first.dtype) * cast(steps, first.dtype)
    return ops.SelectV2(steps == count, last, values, name=name)


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """`off_value` (0) along a new axis of size `depth`, but `on_value` (1) at each index."""
    given = [convert_to_tensor(value, dtype) for value in (on_value, off_value) if value is not None]
    dtype = given[0].dtype if given else dtypes.as_dtype(dtype or dtypes.float32)
    on = np.ones((), dtype.numpy) if on_value is None else given[0]
    off = _zero(dtype) if off_value is None else given[-1]
    return ops.OneHot(indices, depth, on, off, axis=axis, name=name)


def sequence_mask(lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool_, name: str | None = None) -> Tensor:
    """Along a new last axis, true for the first so many places."""
    lengths = convert(lengths)
    if maxlen is None:
        maxlen = ops.Maximum(ops.Max(reshape(lengths, [-1]), 0), 0)
    return cast(range(maxlen, dtype=lengths.dtype) < lengths[..., None], dtype, name)


def meshgrid(*args: Any, indexing: str = "xy") -> list[Tensor]:
    """The coordinates of every point of a grid. "xy" swaps the first two axes, and "ij" does not."""
    check(indexing in ("xy", "ij"), f"indexing is 'xy' or 'ij', not {indexing!r}")
    axes = list(builtins.range(len(args)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    sizes = [ops.Size(args[axis]) for axis in axes]
    return [
        broadcast_to(reshape(x, [-1 if axis == index else 1 for axis in axes]), sizes) for index, x in enumerate(args)
    ]


def cast(x: Any, dtype: Any, name: str | None = None) -> Tensor:
    """`x` as another type. Floats are rounded towards zero to make integers."""
    x = convert(x)
    return x if x.dtype == dtype else ops.Cast(x, DstT=dtype, name=name)


def bitcast(input: Any, type: Any, name: str | None = None) -> Tensor:
    """The same bytes as another type."""
    return ops.Bitcast(input, type=type, name=name)


def identity(input: Any, name: str | None = None) -> Tensor:
    """A new tensor with the same value, on the current device."""
    return ops.Identity(input, name=name)


def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    """The input, as a constant for differentiation."""
    return ops.StopGradient(input, name=name)


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """`x`, which must fit a shape that may have None for any size. Shape inference learns from it."""
    return ops.EnsureShape(x, shape=shape, name=name)


def shape(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The size of each axis, as a tensor."""
    return ops.Shape(input, out_type=out_type, name=name)


def size(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The number of elements, as a tensor."""
    return ops.Size(input, out_type=out_type, name=name)


def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of axes, as a tensor."""
    return ops.Rank(input, name=name)


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements in another shape, of which one size may be -1."""
    return ops.Reshape(tensor, shape, name=name)


def expand_dims(input: Any, axis: Any, name: str | None = None) -> Tensor:
    """The input with a new axis of size 1."""
    return ops.ExpandDims(input, axis, name=name)


def squeeze(input: Any, axis: int | Sequence[int] | None = None, name: str | None = None) -> Tensor:
    """The input without these axes of size 1, or without all such axes."""
    return ops.Squeeze(input, squeeze_dims=None if axis is None else np.ravel(axis), name=name)


def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: str = "transpose") -> Tensor:
    """`a` with its axes in the order `perm`, by default reversed."""
    a = convert(a)
    if perm is None:
        perm = range(ops.Rank(a))[::-1] if a.ndim is None else np.arange(a.ndim)[::-1]
    return (ops.ConjugateTranspose if conjugate else ops.Transpose)(a, perm, name=name)


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """The input, repeated to fill `shape`."""
    return ops.BroadcastTo(input, shape, name=name)


def concat(values: Any, axis: Any, name: str = "concat") -> Tensor:
    """Tensors joined along an axis that they have."""
    values = values if isinstance(values, list | tuple) else [values]
    return identity(values[0], name) if len(values) == 1 else ops.ConcatV2(values, axis, name=name)


def stack(values: Any, axis: int = 0, name: str = "stack") -> Tensor:
    """Tensors of one shape, joined along a new axis."""
    return ops.Pack(list(values), axis=axis, name=name)


def unstack(value: Any, num: int | None = None, axis: int = 0, name: str = "unstack") -> list[Tensor]:
    """The slices of a tensor along an axis. `num` says how many there are, if the shape does not."""
    value = convert(value)
    if num is None and value.shape and -len(value.shape) <= axis < len(value.shape):
        num = value.shape[axis]
    check(num is not None, f"cannot tell how many slices {value!r} has along axis {axis}; give `num`")
    return ops.Unpack(value, num=num, axis=axis, name=name)


def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str = "split"
) -> list[Tensor]:
    """A tensor cut along an axis into so many equal pieces, or into pieces of these sizes."""
    if isinstance(num_or_size_splits, int | np.integer):
        return ops.Split(axis, value, num_split=num_or_size_splits, name=name)
    return ops.SplitV(value, num_or_size_splits, axis, num_split=num or len(num_or_size_splits), name=name)


def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """The box of this size that starts at `begin`. A size of -1 reaches to the end."""
    return ops.Slice(input_, begin, size, name=name)


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """The whole input, repeated so many times along each axis."""
    return ops.Tile(input, multiples, name=name)


def repeat(input: Any, repeats: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """Each slice along an axis, or each element, repeated so many times."""
    input = reshape(input, [-1]) if axis is None else convert(input)
    counts = broadcast_to(cast(repeats, dtypes.int32), [dims_of(input)[axis or 0]])
    sources = searchsorted(ops.Cumsum(counts, 0), range(ops.Sum(counts, 0)), "right")
    return ops.GatherV2(input, sources, axis or 0, name=name)


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0, name: str | None = None
) -> Tensor:
    """The tensor with a border, given as [before, after] for each axis: "CONSTANT", "REFLECT" or "SYMMETRIC"."""
    if mode.upper() != "CONSTANT":
        return ops.MirrorPad(tensor, paddings, mode=mode.upper(), name=name)
    if isinstance(constant_values, int) and constant_values == 0:
        return ops.Pad(tensor, paddings, name=name)
    return ops.PadV2(tensor, paddings, constant_values, name=name)


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """The tensor, backwards along a list of axes."""
    return ops.ReverseV2(tensor, axis, name=name)


def reverse_sequence(
    input: Any, seq_lengths: Any, seq_axis: int | None = None, batch_axis: int | None = None, name: str | None = None
) -> Tensor:
    """For each entry of a batch, the first so many steps backwards, and the rest as they are."""
    return ops.ReverseSequence(input, seq_lengths, seq_dim=seq_axis, batch_dim=batch_axis, name=name)


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    """The input, shifted along some axes. What leaves at one end enters at the other."""
    return ops.Roll(input, shift, axis, name=name)


def space_to_batch(input: Any, block_shape: Any, paddings: Any, name: str | None = None) -> Tensor:
    """The padded input as one smaller image for each place in a block, along the batch axis."""
    return ops.SpaceToBatchND(input, block_shape, paddings, name=name)


def batch_to_space(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    """The reverse of `space_to_batch`."""
    return ops.BatchToSpaceND(
        input, [block_shape] * 2 if isinstance(block_shape, int) else block_shape, crops, name=name
    )


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """`x` where the condition holds and `y` elsewhere; without them, the coordinates where it holds."""
    check((x is None) == (y is None), "where takes both x and y, or neither")
    return ops.Where(condition, name=name) if x is None else ops.SelectV2(condition, x, y, name=name)


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    """The slices of `params` at these indices, along the first axis after the batch's. Indices are always checked."""
    if axis is None:
        axis = batch_dims if batch_dims >= 0 else batch_dims + rank_of(convert(indices))
    return ops.GatherV2(params, indices, axis, batch_dims=batch_dims, name=name)


def gather_nd(params: Any, indices: Any, batch_dims: int = 0, name: str | None = None) -> Tensor:
    """The slices of `params` at the coordinates in the last axis of `indices`, which start after the batch's axes."""
    if batch_dims:
        indices = convert(indices)
        grids = meshgrid(*[range(size, dtype=indices.dtype) for size in dims_of(indices)[:-1]], indexing="ij")
        indices = concat([stack(grids[:batch_dims], -1), indices], -1)
    return ops.GatherNd(params, indices, name=name)


def boolean_mask(tensor: Any, mask: Any, axis: int | None = None, name: str = "boolean_mask") -> Tensor:
    """The slices for which `mask` is true. It covers the axes from `axis` on, which become one."""
    tensor, mask, axis = convert(tensor), convert(mask), axis or 0
    sizes = dims_of(tensor)
    before, covered, after = sizes[:axis], sizes[axis : axis + rank_of(mask)], sizes[axis + rank_of(mask) :]
    mask = ensure_shape(mask, [size if isinstance(size, int) else None for size in covered])
    rows = reshape(tensor, [*before, ops.Size(mask), *after])
    return ops.GatherV2(rows, ops.Where(reshape(mask, [-1]))[:, 0], axis, name=name)


def scatter_nd(indices: Any, updates: Any, shape: Any, *, name: str | None = None) -> Tensor:
    """Zeros of this shape, plus each update at its coordinates."""
    return ops.ScatterNd(indices, updates, shape, name=name)


def _tensor_scatter(kind: str) -> Any:
    op = getattr(ops, f"TensorScatter{kind}")

    def function(tensor: Any, indices: Any, updates: Any, *, name: str | None = None) -> Tensor:
        return op(tensor, indices, updates, name=name)

    function.__name__ = function.__qualname__ = f"tensor_scatter_nd_{kind.lower()}"
    function.__doc__ = op.doc
    return function


tensor_scatter_nd_update = _tensor_scatter("Update")
tensor_scatter_nd_add = _tensor_scatter("Add")
tensor_scatter_nd_sub = _tensor_scatter("Sub")
tensor_scatter_nd_max = _tensor_scatter("Max")
tensor_scatter_nd_min = _tensor_scatter("Min")


def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: str | None = None) -> list[Tensor]:
    """For each partition, the rows of `data` that are assigned to it."""
    return ops.DynamicPartition(data, partitions, num_partitions=num_partitions, name=name)


def dynamic_stitch(indices: Sequence[Any], data: Sequence[Any], name: str | None = None) -> Tensor:
    """One tensor with each row of each part of `data` at its index."""
    return ops.DynamicStitch(indices, data, name=name)


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Any:
    """The distinct elements of a vector as they first appear, and which of them each element is."""
    return ops.Unique(x, out_idx=out_idx, name=name)


def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Any:
    """What `unique` gives, and how often each element occurs."""
    return ops.UniqueWithCounts(x, out_idx=out_idx, name=name)


def searchsorted(
    sorted_sequence: Any, values: Any, side: str = "left", out_type: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """Where each value would go in the sorted last axis: before its equals ("left") or after them ("right")."""
    check(side in ("left", "right"), f"side is 'left' or 'right', not {side!r}")
    sequence = convert(sorted_sequence)
    values = convert(values, sequence.dtype)
    rows = [reshape(x, [ops.Prod(ops.Shape(x)[:-1], 0), ops.Shape(x)[-1]]) for x in (sequence, values)]
    places = (ops.LowerBound if side == "left" else ops.UpperBound)(*rows, out_type=out_type)
    return reshape(places, shape_of(values), name)
