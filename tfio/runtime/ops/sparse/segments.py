"""Reductions of chosen rows by segment, which combine the embeddings of a sparse feature."""

from typing import Any

from tfio.runtime.core import Array, ArrayModule, Host, Op, Shape, Spec, Tensor, ops
from tfio.runtime.ops.common import FLOATS, INDICES, REALS, check, widen
from tfio.runtime.ops.expansion import check_count

_POWERS = {"Sum": 0, "Mean": 1, "SqrtN": 0.5}  # a segment's sum is divided by this power of its size
_CHOICE = "indices: Tidx, segment_ids: Tsegmentids"
_TYPES: dict[str, Any] = {"Tidx": INDICES, "Tsegmentids": INDICES}


def _sum_rows(xp: ArrayModule, data: Array, sources: Array, targets: Array, count: int) -> Array:
    """`count` rows, with each source row of `data` added to its target."""
    check(data.ndim > 0 and sources.ndim == 1 and sources.shape == targets.shape, "there must be an id for each index")
    for rows, limit in ((sources, len(data)), (targets, count)):
        check(limit >= 0 and ((rows >= 0) & (rows < limit)).all(), f"an index or a segment is outside {limit} rows")
    check_count(count * data[:1].size)
    chosen = widen(data[sources])
    output = xp.zeros((count, *data.shape[1:]), chosen.dtype)
    xp.add.at(output, targets, chosen)
    return output


def _scaled(xp: ArrayModule, rows: Array, segment_ids: Array, power: float) -> Array:
    if not power or not segment_ids.size:
        return rows
    check(segment_ids.max() < len(rows), f"a segment is outside {len(rows)} rows")
    sizes = xp.maximum(xp.bincount(segment_ids, minlength=len(rows)), 1) ** power
    rows = widen(rows)
    return rows / sizes.astype(rows.dtype).reshape(-1, *[1] * (rows.ndim - 1))


def _rows_shape(data: Spec, indices: Spec, segment_ids: Spec, count: Spec | None = None) -> Shape:
    return data.shape and (count.ints[0] if count and count.ints else None, *data.shape[1:])


def _define(kind: str, power: float) -> None:
    name = f"SparseSegment{kind}"
    options: dict[str, Any] = {"T": FLOATS if power else REALS, "ignored": ["sparse_gradient"], **_TYPES}

    def counted(xp: ArrayModule, data: Array, indices: Array, segment_ids: Array, num_segments: Host) -> Array:
        total = _sum_rows(xp, data, indices, segment_ids, int(num_segments))
        check((segment_ids[:-1] <= segment_ids[1:]).all(), "the segment ids must be sorted")
        return _scaled(xp, total, segment_ids, power)

    def plain(xp: ArrayModule, data: Array, indices: Array, segment_ids: Array) -> Array:
        return counted(xp, data, indices, segment_ids, segment_ids.max() + 1 if segment_ids.size else 0)  # type: ignore[arg-type]

    def spread(xp: ArrayModule, grad: Array, indices: Array, segment_ids: Array, output_dim0: Host) -> Array:
        return _sum_rows(xp, _scaled(xp, grad, segment_ids, power), segment_ids, indices, int(output_dim0))

    def spread_to_used(grad: Tensor, indices: Tensor, segment_ids: Tensor, dense_output_dim0: Tensor) -> Any:
        used = ops.Cast(
            ops.Reshape(ops.Where(ops.UnsortedSegmentMax(ops.OnesLike(indices), indices, dense_output_dim0) > 0), [-1]),
            DstT=indices.dtype,
        )
        return ops.GatherV2(backward(grad, indices, segment_ids, dense_output_dim0), used, 0), used

    doc = (
        f"The {kind.lower().replace('sqrtn', 'sum, over the root of their number,')} of each segment's rows of `data`."
    )
    forward = Op(name, f"data: T, {_CHOICE} -> output: T", plain, doc=doc, **options)
    signature = f"data: T, {_CHOICE}, num_segments: Tnumsegments -> output: T"
    sized = Op(f"{name}WithNumSegments", signature, counted, doc=doc, Tnumsegments=INDICES, **options)
    doc = f"The gradient of {name}."
    backward = Op(
        f"{name}Grad", f"grad: T, {_CHOICE}, output_dim0: int32 -> output: T", spread, doc=doc, T=FLOATS, **_TYPES
    )
    signature = f"grad: T, {_CHOICE}, dense_output_dim0: int32 -> output: T, sorted_unique_indices: Tidx"
    Op(
        f"{name}GradV2",
        signature,
        spread_to_used,
        is_composite=True,
        doc=f"{doc[:-1]}, for the rows that it used.",
        T=FLOATS,
        **_TYPES,
    )

    for each in (forward, sized):
        each.shape(_rows_shape)
        each.grad(lambda dy, y, data, indices, ids, *_: backward(dy, indices, ids, ops.Shape(data)[0]))
    backward.shape(_rows_shape)
    backward.grad(lambda dy, y, grad, indices, ids, _: sized(dy, indices, ids, ops.Shape(grad)[0]))


for _kind, _power in _POWERS.items():
    _define(_kind, _power)
