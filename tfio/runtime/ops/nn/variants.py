"""Other spellings of convolution and pooling that graphs hold, written in the main ones."""

import math
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.dtypes import DType
from tfio.runtime.core import Array, ArrayModule, Host, Ints, Op, Shape, Spec, Tensor, composite, op, ops
from tfio.runtime.core.definition import Rule
from tfio.runtime.ops.common import FLOATS, INDICES, REALS, check, dims_of, rank_of, same_shape, shape_of
from tfio.runtime.ops.nn.pooling import max_pool, max_pool_grad, pick_winners
from tfio.runtime.ops.nn.windows import Window, is_channels_first, join_axes, pool_window, split_axes


@composite("input: T, filter: T -> output: T", T=(*FLOATS, dtypes.int32))
def Conv(
    input: Tensor,
    filter: Tensor,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "CHANNELS_LAST",
    dilations: Ints = (),
    batch_dims: int = 1,
    groups: int = 1,
) -> Tensor:
    """Convolution in two or three dimensions, after any number of batch axes."""
    rank = rank_of(filter)
    check(rank in (4, 5) and rank_of(input) == batch_dims + rank - 1, "the ranks do not fit batch_dims")
    layout = (("NHWC", "NCHW") if rank == 4 else ("NDHWC", "NCDHW"))[is_channels_first(data_format)]
    batch, image = dims_of(input)[:batch_dims], dims_of(input)[batch_dims:]
    channels, depth = split_axes([1, *image], layout)[2], dims_of(filter)[-2]
    if isinstance(channels, int) and isinstance(depth, int):
        check(groups in (1, channels // max(depth, 1)), f"the filter's depth does not make {groups} groups")
    attrs = {"strides": strides, "padding": padding, "data_format": layout, "dilations": dilations or (1,) * rank}
    attrs |= {"explicit_paddings": explicit_paddings} if explicit_paddings else {}
    y = (ops.Conv2D if rank == 4 else ops.Conv3D)(ops.Reshape(input, [math.prod(batch), *image]), filter, **attrs)
    return ops.Reshape(y, [*batch, *dims_of(y)[1:]])


def _by_example(name: str, target: str, position: int, types: Any) -> None:
    """Define a Backprop op that takes a tensor at `position` where `target` takes that tensor's shape."""

    def call(inputs: list[Tensor], **attrs: Any) -> Tensor:
        inputs[position] = shape_of(inputs[position])
        return getattr(ops, target)(*inputs, **attrs)

    def planar(
        input: Tensor,
        filter: Tensor,
        dy: Tensor,
        *,
        strides: Ints,
        padding: str,
        explicit_paddings: Ints = (),
        data_format: str = "NHWC",
        dilations: Ints = (1, 1, 1, 1),
    ) -> Tensor:
        layout = {"explicit_paddings": explicit_paddings, "data_format": data_format}
        return call([input, filter, dy], strides=strides, padding=padding, dilations=dilations, **layout)

    def solid(
        input: Tensor, filter: Tensor, dy: Tensor, *, strides: Ints, padding: str, dilations: Ints = (1,) * 5
    ) -> Tensor:
        return call([input, filter, dy], strides=strides, padding=padding, dilations=dilations)

    function, ignored = (planar, ["use_cudnn_on_gpu"]) if "2D" in name else (solid, [])
    signature, doc = "input: T, filter: T, out_backprop: T -> output: T", f"{target}, given a tensor for its shape."
    Op(name, signature, function, is_composite=True, doc=doc, ignored=ignored, T=types)


_by_example("Conv2DBackpropInputV2", "Conv2DBackpropInput", 0, (*FLOATS, dtypes.int32))
_by_example("Conv2DBackpropFilterV2", "Conv2DBackpropFilter", 1, FLOATS)
_by_example("Conv3DBackpropInput", "Conv3DBackpropInputV2", 0, FLOATS)
_by_example("Conv3DBackpropFilter", "Conv3DBackpropFilterV2", 1, FLOATS)


@composite("input: T, paddings: int32, filter: T -> output: T", T=FLOATS)
def FusedPadConv2D(
    input: Tensor, paddings: Tensor, filter: Tensor, *, mode: str, strides: Ints, padding: str
) -> Tensor:
    """MirrorPad and then Conv2D."""
    return ops.Conv2D(ops.MirrorPad(input, paddings, mode=mode), filter, strides=strides, padding=padding)


@composite("input: T, size: int32, paddings: int32, filter: T -> output: T", T=FLOATS)
def FusedResizeAndPadConv2D(
    input: Tensor,
    size: Tensor,
    paddings: Tensor,
    filter: Tensor,
    *,
    resize_align_corners: bool = False,
    mode: str,
    strides: Ints,
    padding: str,
) -> Tensor:
    """ResizeBilinear, MirrorPad and then Conv2D."""
    resized = ops.Cast(ops.ResizeBilinear(input, size, align_corners=resize_align_corners), DstT=input.dtype)
    return FusedPadConv2D(resized, paddings, filter, mode=mode, strides=strides, padding=padding)


def _window(shape: Shape, ksize: Host, strides: Host, padding: str, data_format: str) -> Window:
    """A window that is given by inputs, as when it depends on the size of the image."""
    size, steps = (tuple(each.ravel().tolist()) for each in (ksize, strides))
    return pool_window(shape, 4, ksize=size, strides=steps, padding=padding, data_format=data_format)


_WINDOWED = "ksize: int32, strides: int32 -> output: T"


@op(f"input: T, {_WINDOWED}", T=REALS)
def MaxPoolV2(
    xp: ArrayModule, x: Array, ksize: Host, strides: Host, *, padding: str, data_format: str = "NHWC"
) -> Array:
    """MaxPool with the window's size and strides as inputs."""
    return max_pool(xp, _window(x.shape, ksize, strides, padding, data_format), x)


def _with_window_inputs(name: str, compute: Rule) -> Op:
    def kernel(
        xp: ArrayModule,
        x: Array,
        y: Array,
        grad: Array,
        ksize: Host,
        strides: Host,
        *,
        padding: str,
        data_format: str = "NHWC",
    ) -> Array:
        return compute(xp, _window(x.shape, ksize, strides, padding, data_format), x, grad)

    signature = f"orig_input: T, orig_output: T, grad: T, {_WINDOWED}"
    return Op(f"{name}V2", signature, kernel, doc=f"{name} with the window as inputs.", T=REALS)


MaxPoolGradV2 = _with_window_inputs("MaxPoolGrad", max_pool_grad)
MaxPoolGradGradV2 = _with_window_inputs("MaxPoolGradGrad", pick_winners)


@MaxPoolV2.shape
def _max_pool_shape(x: Spec, ksize: Spec, strides: Spec, *, padding: str, data_format: str) -> Shape:
    batch, _, channels = split_axes(x.shape or (None,) * 4, data_format)
    if ksize.value is None or strides.value is None:
        return join_axes(batch, (None, None), channels, data_format)
    return _window(x.shape, ksize.value, strides.value, padding, data_format).output_shape(channels)


MaxPoolGradV2.shape(same_shape)
MaxPoolGradGradV2.shape(lambda x, y, *others, **attrs: y.shape)
MaxPoolV2.grad(lambda dy, y, x, *window, **attrs: MaxPoolGradV2(x, y, dy, *window, **attrs))
MaxPoolGradV2.grad(lambda ddx, _, x, y, dy, *rest, **attrs: (None, None, MaxPoolGradGradV2(x, y, ddx, *rest, **attrs)))
MaxPoolGradGradV2.grad(lambda dz, _, x, y, ddx, *rest, **attrs: (None, None, MaxPoolGradV2(x, y, dz, *rest, **attrs)))


@op("input: T -> output: T, argmax: Targmax", T=REALS, Targmax=INDICES)
def MaxPoolWithArgmax(
    xp: ArrayModule,
    input: Array,
    *,
    ksize: Ints,
    strides: Ints,
    Targmax: DType = dtypes.int64,
    padding: str,
    include_batch_in_index: bool = False,
) -> tuple[Array, Array]:
    """MaxPool, and where each result lies in its flattened image or batch."""
    window = pool_window(input.shape, 4, ksize=ksize, strides=strides, padding=padding)
    counted = input.shape if include_batch_in_index else input.shape[1:]
    places = xp.broadcast_to(xp.arange(math.prod(counted)).reshape(counted), input.shape)
    return max_pool(xp, window, input), pick_winners(xp, window, input, places)


@MaxPoolWithArgmax.shape
def _argmax_shape(x: Spec, *, ksize: Ints, strides: Ints, padding: str, **attrs: Any) -> tuple[Shape, Shape]:
    window = pool_window(x.shape, 4, ksize=ksize, strides=strides, padding=padding)
    return window.output_shape(window.channels), window.output_shape(window.channels)


@MaxPoolWithArgmax.grad
def _argmax_grad(dys: Any, ys: Any, x: Tensor, *, Targmax: DType, **attrs: Any) -> Tensor:
    return MaxPoolGradWithArgmax(x, dys[0], ys[1], **attrs)


def _in_batch(argmax: Tensor, x: Tensor, include_batch_in_index: bool) -> Tensor:
    if include_batch_in_index:
        return argmax
    shape = ops.Shape(x, out_type=argmax.dtype)
    return argmax + ops.Reshape(ops.Range(0, shape[0], 1) * ops.Prod(shape[1:], 0), [-1, 1, 1, 1])


@composite("input: T, grad: T, argmax: Targmax -> output: T", T=REALS, Targmax=INDICES)
def MaxPoolGradWithArgmax(
    x: Tensor,
    dy: Tensor,
    argmax: Tensor,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    include_batch_in_index: bool = False,
) -> Tensor:
    """The gradient of MaxPoolWithArgmax."""
    places = ops.ExpandDims(_in_batch(argmax, x, include_batch_in_index), -1)
    return ops.Reshape(ops.ScatterNd(places, dy, [ops.Size(x, out_type=argmax.dtype)]), shape_of(x))


@composite("input: T, grad: T, argmax: Targmax -> output: T", T=REALS, Targmax=INDICES)
def MaxPoolGradGradWithArgmax(
    x: Tensor,
    ddx: Tensor,
    argmax: Tensor,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    include_batch_in_index: bool = False,
) -> Tensor:
    """The gradient of MaxPoolGradWithArgmax."""
    return ops.GatherV2(ops.Reshape(ddx, [-1]), _in_batch(argmax, x, include_batch_in_index), 0)


def _positions(labels: str, order: str) -> np.ndarray:
    """Where each of `labels` stands in `order`."""
    check(sorted(labels) == sorted(set(order)), f"{labels!r} is not a rearrangement of {order!r}")
    return np.array([order.index(label) for label in labels])


@op("x: T -> y: T", T=INDICES)
def DataFormatDimMap(x: Host, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Array:
    """Axes of one layout, as they are numbered in another."""
    return _positions(src_format, dst_format)[x]


@op("x: T -> y: T", T=INDICES)
def DataFormatVecPermute(x: Host, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Array:
    """A value or a pair for each axis, or for each spatial axis, in the order of another layout."""
    if x.shape[:1] == (len(src_format) - 2,):
        src_format, dst_format = (layout.replace("N", "").replace("C", "") for layout in (src_format, dst_format))
    check(x.shape in ((len(src_format),), (len(src_format), 2)), f"the input does not fit the layout {src_format}")
    return x[_positions(dst_format, src_format)]


DataFormatDimMap.shape(same_shape)
DataFormatVecPermute.shape(same_shape)
