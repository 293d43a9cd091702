"""Loss functions. Each reduces the last axis, and keeps the batch."""

import math
from typing import Any

from tfio import dtypes
from tfio.dtypes import DType
from tfio.runtime.core import Tensor, ops
from tfio.runtime.core.convert import convert
from tfio.runtime.functions.entropies import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    sparse_softmax_cross_entropy_with_logits,
)
from tfio.runtime.functions.reductions import l2_normalize
from tfio.runtime.ops.common import rank_of
from tfio.runtime.tensors import convert_to_tensor

__all__ = [
    "binary_crossentropy", "categorical_crossentropy", "categorical_hinge", "cosine_similarity", "hinge", "huber",
    "kl_divergence", "log_cosh", "mean_absolute_error", "mean_absolute_percentage_error", "mean_squared_error",
    "mean_squared_logarithmic_error", "poisson", "sparse_categorical_crossentropy", "squared_hinge",
]  # fmt: skip


_EPSILON = 1e-7  # probabilities are kept this far from 0 and 1


def _cast(value: Any, dtype: DType) -> Tensor:
    """Labels of any numeric type, as `dtype`."""
    tensor = convert(value, dtype if isinstance(value, list | tuple | float) else None)
    return tensor if tensor.dtype is dtype else ops.Cast(tensor, DstT=dtype)


def _pair(y_true: Any, y_pred: Any) -> tuple[Tensor, Tensor]:
    """Both in the predictions' type. A vector is paired with a column, not broadcast against it."""
    y_pred = convert_to_tensor(y_pred)
    y_true = _cast(y_true, y_pred.dtype)
    if y_true.shape and y_pred.shape:
        if y_pred.shape[-1] == 1 and len(y_pred.shape) == len(y_true.shape) + 1:
            y_true = ops.ExpandDims(y_true, -1)
        elif y_true.shape[-1] == 1 and len(y_true.shape) == len(y_pred.shape) + 1:
            y_pred = ops.ExpandDims(y_pred, -1)
    return y_true, y_pred


def _clipped(probabilities: Tensor) -> Tensor:
    return ops.ClipByValue(probabilities, _EPSILON, 1 - _EPSILON)


def mean_squared_error(y_true: Any, y_pred: Any) -> Tensor:
    """The mean of the squared differences."""
    return ops.Mean(ops.SquaredDifference(*_pair(y_true, y_pred)), -1)


def mean_absolute_error(y_true: Any, y_pred: Any) -> Tensor:
    """The mean of the absolute differences."""
    return ops.Mean(abs(ops.Sub(*_pair(y_true, y_pred))), -1)


def huber(y_true: Any, y_pred: Any, delta: float = 1.0) -> Tensor:
    """Half the squared error up to `delta`, and linear beyond."""
    error = abs(ops.Sub(*_pair(y_true, y_pred)))
    near = ops.Minimum(error, delta)
    return ops.Mean(near * (error - 0.5 * near), -1)


def _shortfall(y_true: Any, y_pred: Any) -> Tensor:
    """How far each prediction falls short of a margin of 1. Labels that are all 0 or 1 are read as -1 and 1."""
    y_true, y_pred = _pair(y_true, y_pred)
    binary = ops.All(ops.Reshape((y_true == 0) | (y_true == 1), [-1]), 0)
    return ops.Maximum(1 - ops.SelectV2(binary, 2 * y_true - 1, y_true) * y_pred, 0)


def hinge(y_true: Any, y_pred: Any) -> Tensor:
    """The mean of max(1 - y_true * y_pred, 0), for labels of -1 and 1, or of 0 and 1."""
    return ops.Mean(_shortfall(y_true, y_pred), -1)


def squared_hinge(y_true: Any, y_pred: Any) -> Tensor:
    """The mean of max(1 - y_true * y_pred, 0) ** 2, for labels of -1 and 1, or of 0 and 1."""
    return ops.Mean(ops.Square(_shortfall(y_true, y_pred)), -1)


def categorical_hinge(y_true: Any, y_pred: Any) -> Tensor:
    """How far the true class falls short of leading every other by 1, for one-hot labels."""
    y_true, y_pred = _pair(y_true, y_pred)
    return ops.Maximum(ops.Max((1 - y_true) * y_pred, -1) - ops.Sum(y_true * y_pred, -1) + 1, 0)


def binary_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: float = 0.0, axis: int = -1
) -> Tensor:
    """The mean cross-entropy of independent probabilities, or logits, with labels from 0 to 1."""
    y_true, y_pred = _pair(y_true, y_pred)
    if label_smoothing:
        y_true = y_true * (1 - label_smoothing) + label_smoothing / 2
    if from_logits:
        return ops.Mean(sigmoid_cross_entropy_with_logits(y_true, y_pred), axis)
    y_true, y_pred = ops.EnsureShape(y_true, shape=y_pred.shape), _clipped(y_pred)
    return -ops.Mean(y_true * ops.Log(y_pred) + (1 - y_true) * ops.Log(1 - y_pred), axis)


def categorical_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: float = 0.0, axis: int = -1
) -> Tensor:
    """The cross-entropy of probabilities, or logits, with one-hot labels."""
    y_pred = convert_to_tensor(y_pred)
    y_true = ops.EnsureShape(_cast(y_true, y_pred.dtype), shape=y_pred.shape)
    if label_smoothing:
        y_true = y_true * (1 - label_smoothing) + label_smoothing / _cast(ops.Shape(y_true)[axis], y_pred.dtype)
    if from_logits:
        return softmax_cross_entropy_with_logits(y_true, y_pred, axis)
    return -ops.Sum(y_true * ops.Log(_clipped(y_pred / ops.Sum(y_pred, axis, keep_dims=True))), axis)


def sparse_categorical_crossentropy(
    y_true: Any,
    y_pred: Any,
    from_logits: bool = False,
    ignore_class: int | None = None,
    axis: int = -1,
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross-entropy of probabilities, or logits, with numbered classes. It is zero for `ignore_class`."""
    labels, y_pred = convert_to_tensor(y_true), convert_to_tensor(y_pred)
    labels = labels if labels.dtype in (dtypes.int32, dtypes.int64) else ops.Cast(labels, DstT=dtypes.int64)
    if labels.shape and labels.ndim == y_pred.ndim:
        labels = ops.Squeeze(labels, axis=[axis])
    if axis != -1:
        order = list(range(rank_of(y_pred)))
        order.append(order.pop(axis))
        y_pred = ops.Transpose(y_pred, order)
    logits = y_pred if from_logits else ops.Log(_clipped(y_pred))
    counts = None if ignore_class is None else labels != ignore_class
    labels = labels if counts is None else ops.SelectV2(counts, labels, 0)
    loss = sparse_softmax_cross_entropy_with_logits(labels, logits)
    if label_smoothing:
        loss = (1 - label_smoothing) * loss - label_smoothing * ops.Mean(ops.LogSoftmax(logits), -1)
    return loss if counts is None else ops.SelectV2(counts, loss, 0)


def mean_absolute_percentage_error(y_true: Any, y_pred: Any) -> Tensor:
    """The mean of the absolute differences, in hundredths of the true values."""
    y_true, y_pred = _pair(y_true, y_pred)
    return 100 * ops.Mean(abs(y_true - y_pred) / ops.Maximum(abs(y_true), _EPSILON), -1)


def mean_squared_logarithmic_error(y_true: Any, y_pred: Any) -> Tensor:
    """`mean_squared_error` of log(1 + y), where negative values count as zero."""
    return mean_squared_error(*[ops.Log1p(ops.Maximum(y, _EPSILON)) for y in _pair(y_true, y_pred)])


def log_cosh(y_true: Any, y_pred: Any) -> Tensor:
    """The mean of log(cosh(error)), which is like the squared error near zero and the absolute one beyond."""
    error = ops.Sub(*_pair(y_true, y_pred))
    return ops.Mean(error + ops.Softplus(-2 * error) - math.log(2), -1)


def poisson(y_true: Any, y_pred: Any) -> Tensor:
    """Minus the mean log-likelihood of counts under predicted rates, apart from a constant."""
    y_true, y_pred = _pair(y_true, y_pred)
    return ops.Mean(y_pred - y_true * ops.Log(y_pred + _EPSILON), -1)


def kl_divergence(y_true: Any, y_pred: Any) -> Tensor:
    """The Kullback-Leibler divergence of the predicted distribution from the true one."""
    y_true, y_pred = (ops.ClipByValue(y, _EPSILON, 1) for y in _pair(y_true, y_pred))
    return ops.Sum(y_true * ops.Log(y_true / y_pred), -1)


def cosine_similarity(y_true: Any, y_pred: Any, axis: int = -1) -> Tensor:
    """Minus the cosine of the angle between the vectors, so that less is better."""
    y_true, y_pred = (l2_normalize(y, axis) for y in _pair(y_true, y_pred))
    return -ops.Sum(y_true * y_pred, axis)
