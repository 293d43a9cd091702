"""Neural-network functions, with the names and arguments of `tf.nn`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.runtime import random
from tfio.runtime.core import Op, Tensor, ops
from tfio.runtime.nn_windows import (
    avg_pool,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    conv1d,
    conv1d_transpose,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
    convolution,
    depthwise_conv2d,
    max_pool,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    separable_conv2d,
)
from tfio.runtime.ops.common import check, rank_of, shape_of
from tfio.runtime.tensors import convert_to_tensor

__all__ = [
    "avg_pool",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "batch_normalization",
    "bias_add",
    "conv1d",
    "conv1d_transpose",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "convolution",
    "depthwise_conv2d",
    "dropout",
    "elu",
    "embedding_lookup",
    "gelu",
    "in_top_k",
    "l2_loss",
    "l2_normalize",
    "leaky_relu",
    "local_response_normalization",
    "log_softmax",
    "lrn",
    "max_pool",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "moments",
    "relu",
    "relu6",
    "selu",
    "separable_conv2d",
    "sigmoid",
    "sigmoid_cross_entropy_with_logits",
    "silu",
    "softmax",
    "softmax_cross_entropy_with_logits",
    "softplus",
    "softsign",
    "sparse_softmax_cross_entropy_with_logits",
    "swish",
    "tanh",
    "top_k",
    "weighted_cross_entropy_with_logits",
]

Name = str | None


def relu(features: Any, name: Name = None) -> Tensor:
    """max(x, 0)."""
    return ops.Relu(features, name=name)


def relu6(features: Any, name: Name = None) -> Tensor:
    """min(max(x, 0), 6)."""
    return ops.Relu6(features, name=name)


def leaky_relu(features: Any, alpha: float = 0.2, name: Name = None) -> Tensor:
    """x above zero, alpha * x below. Integers become float32."""
    x = convert_to_tensor(features)
    return ops.LeakyRelu(ops.Cast(x, DstT=dtypes.float32) if x.dtype.is_integer else x, alpha=alpha, name=name)


def elu(features: Any, name: Name = None) -> Tensor:
    """x above zero, exp(x) - 1 below."""
    return ops.Elu(features, name=name)


def selu(features: Any, name: Name = None) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
    return ops.Selu(features, name=name)


def gelu(features: Any, approximate: bool = False, name: Name = None) -> Tensor:
    """x times the chance that a standard normal variable is below x, exactly or by way of tanh."""
    x = convert_to_tensor(features)
    if approximate:
        return ops.Mul(0.5 * x, 1 + ops.Tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)), name=name)
    return ops.Mul(0.5 * x, ops.Erfc(x * -math.sqrt(0.5)), name=name)


def silu(features: Any, beta: Any = 1.0) -> Tensor:
    """x * sigmoid(beta * x)."""
    x = convert_to_tensor(features)
    return x * ops.Sigmoid(x * beta)


swish = silu


def sigmoid(x: Any, name: Name = None) -> Tensor:
    """1 / (1 + exp(-x))."""
    return ops.Sigmoid(x, name=name)


def tanh(x: Any, name: Name = None) -> Tensor:
    """The hyperbolic tangent."""
    return ops.Tanh(x, name=name)


def softplus(features: Any, name: Name = None) -> Tensor:
    """log(exp(x) + 1)."""
    return ops.Softplus(features, name=name)


def softsign(features: Any, name: Name = None) -> Tensor:
    """x / (1 + |x|)."""
    return ops.Softsign(features, name=name)


def _swapped_with_last(x: Tensor, axis: int | None, name: Name = None) -> Tensor:
    if axis is None or axis == -1:
        return x
    order = list(range(rank_of(x)))
    check(-len(order) <= axis < len(order), f"axis {axis} is out of range for {x.spec}")
    order[axis], order[-1] = order[-1], order[axis]
    return ops.Transpose(x, order, name=name)


def _along(op: Op, x: Any, axis: int | None, name: Name) -> Tensor:
    if axis is None or axis == -1:
        return op(x, name=name)
    return _swapped_with_last(op(_swapped_with_last(convert_to_tensor(x), axis)), axis, name)


def softmax(logits: Any, axis: int | None = None, name: Name = None) -> Tensor:
    """Exponentials, scaled to sum to 1 along an axis, by default the last."""
    return _along(ops.Softmax, logits, axis, name)


def log_softmax(logits: Any, axis: int | None = None, name: Name = None) -> Tensor:
    """The logarithm of `softmax`, computed without underflow."""
    return _along(ops.LogSoftmax, logits, axis, name)


def bias_add(value: Any, bias: Any, data_format: str | None = None, name: Name = None) -> Tensor:
    """Add a vector along the channels, which come last unless `data_format` starts with "NC"."""
    return ops.BiasAdd(value, bias, data_format="NCHW" if (data_format or "").startswith("NC") else "NHWC", name=name)


def _rows(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else ops.Reshape(x, [-1, shape_of(x)[-1]])


def softmax_cross_entropy_with_logits(labels: Any, logits: Any, axis: int = -1, name: Name = None) -> Tensor:
    """The cross-entropy of `softmax(logits)` with a distribution of labels along an axis."""
    logits = convert_to_tensor(logits)
    labels = (
        ops.Cast(labels, DstT=logits.dtype) if isinstance(labels, Tensor) else convert_to_tensor(labels, logits.dtype)
    )
    return ops.Neg(ops.Sum(labels * log_softmax(logits, axis), axis), name=name)


def sparse_softmax_cross_entropy_with_logits(labels: Any, logits: Any, name: Name = None) -> Tensor:
    """The cross-entropy of `softmax(logits)` with the class that each label numbers."""
    labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
    if labels.ndim == 1 and logits.ndim == 2:
        return ops.SparseSoftmaxCrossEntropyWithLogits(logits, labels, name=name)[0]
    labels = ops.EnsureShape(labels, shape=logits.shape and logits.shape[:-1])
    losses, _ = ops.SparseSoftmaxCrossEntropyWithLogits(_rows(logits), ops.Reshape(labels, [-1]))
    return ops.Reshape(losses, shape_of(labels), name=name)


def weighted_cross_entropy_with_logits(labels: Any, logits: Any, pos_weight: Any, name: Name = None) -> Tensor:
    """`sigmoid_cross_entropy_with_logits` with the cost of missing a positive label multiplied."""
    logits = convert_to_tensor(logits)
    labels = ops.EnsureShape(convert_to_tensor(labels, logits.dtype), shape=logits.shape)
    return ops.AddV2(labels * pos_weight * ops.Softplus(-logits), (1 - labels) * ops.Softplus(logits), name=name)


def sigmoid_cross_entropy_with_logits(labels: Any, logits: Any, name: Name = None) -> Tensor:
    """The cross-entropy of each `sigmoid(logit)` with its own label, from 0 to 1."""
    return weighted_cross_entropy_with_logits(labels, logits, 1, name)


def l2_loss(t: Any, name: Name = None) -> Tensor:
    """Half the sum of the squares."""
    return ops.L2Loss(t, name=name)


def l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12, name: Name = None) -> Tensor:
    """Scale to unit length along some axes, by default all."""
    x = convert_to_tensor(x)
    squares = ops.Sum(x * x, ops.Range(0, ops.Rank(x), 1) if axis is None else axis, keep_dims=True)
    return ops.Mul(x, ops.Rsqrt(ops.Maximum(squares, epsilon)), name=name)


def moments(x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: Name = None) -> tuple[Tensor, Tensor]:
    """The mean and the variance over some axes. As in TensorFlow, `shift` has no effect."""
    x = convert_to_tensor(x)
    if x.dtype is dtypes.float16:  # its squares overflow early
        mean, variance = moments(ops.Cast(x, DstT=dtypes.float32), axes, keepdims=keepdims)
        return ops.Cast(mean, DstT=x.dtype), ops.Cast(variance, DstT=x.dtype)
    mean = ops.Mean(x, axes, keep_dims=True)
    variance = ops.Mean(ops.SquaredDifference(x, mean), axes, keep_dims=keepdims, name=name)
    return ops.Reshape(mean, shape_of(variance)), variance


def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: float, name: Name = None
) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon) * scale + offset. The scale and the offset may be None."""
    x = convert_to_tensor(x)
    factor = ops.Rsqrt(ops.AddV2(variance, variance_epsilon))
    factor = factor if scale is None else factor * scale
    shift = -factor * mean if offset is None else offset - factor * mean
    return ops.AddV2(x * ops.Cast(factor, DstT=x.dtype), ops.Cast(shift, DstT=x.dtype), name=name)


def local_response_normalization(
    input: Any, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, name: Name = None
) -> Tensor:
    """Divide by (bias + alpha * the sum of the squares of nearby channels) ** beta."""
    return ops.LRN(input, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta, name=name)


lrn = local_response_normalization


def dropout(x: Any, rate: Any, noise_shape: Any = None, seed: int | None = None, name: Name = None) -> Tensor:
    """Zero a random share `rate` of the elements, and scale up the rest. `noise_shape` broadcasts the choice."""
    x = convert_to_tensor(x)
    check(not np.isscalar(rate) or 0 <= rate < 1, "the dropout rate must be at least 0 and below 1")  # type: ignore[operator]
    shape = shape_of(x)
    if isinstance(noise_shape, Sequence):
        shape = [shape[axis] if size is None else size for axis, size in enumerate(noise_shape)]
    elif noise_shape is not None:
        shape = noise_shape
    kept = random.uniform(shape, dtype=x.dtype, seed=seed) >= rate
    return ops.SelectV2(kept, x / (1 - rate), 0, name=name)


def embedding_lookup(params: Any, ids: Any, max_norm: float | None = None, name: Name = None) -> Tensor:
    """The rows `ids` of one table, each shortened to `max_norm` if it is longer."""
    check(not isinstance(params, list), "the table must be one tensor; join its shards first")
    params = convert_to_tensor(params)
    rows = ops.GatherV2(params, ids, 0, name=name)
    if max_norm is None:
        return rows
    squares = ops.Sum(rows * rows, np.arange(1 - rank_of(params), 0), keep_dims=True)
    return rows * max_norm * ops.Rsqrt(ops.Maximum(squares, max_norm**2))


def top_k(input: Any, k: Any = 1, sorted: bool = True, index_type: Any = dtypes.int32, name: Name = None) -> Any:
    """The `values` and `indices` of the largest elements along the last axis."""
    return ops.TopKV2(input, k, sorted=sorted, index_type=index_type, name=name)


def in_top_k(targets: Any, predictions: Any, k: Any, name: Name = None) -> Tensor:
    """Whether each target is among the `k` best predictions of its row."""
    return ops.InTopKV2(predictions, targets, k, name=name)
