"""The loss of connectionist temporal classification, by the forward-backward algorithm in logarithms."""

import itertools
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.runtime.core import Array, Tensor, composite, op, ops
from tfio.runtime.ops.common import check
from tfio.runtime.ops.nn.ctc import sequences_of

_LABELS = "labels_indices: int64, labels_values: int32, sequence_length: int32"


def _arrivals(scores: np.ndarray, states: np.ndarray, blank: int, merge: bool) -> np.ndarray:
    """For each step and state, the log-probability of all the paths that arrive there, before that step's own score."""
    stays = np.where((states == blank) | merge, 0, -np.inf)
    skips = np.where((states[2:] != blank) & ~((states[2:] == states[:-2]) & merge), 0, -np.inf)
    arrivals = np.full(scores.shape, -np.inf)
    arrivals[0, :2] = 0
    for step in range(1, len(scores)):
        before, now = arrivals[step - 1] + scores[step - 1], arrivals[step]
        now[:] = before + stays
        now[1:] = np.logaddexp(now[1:], before[:-1])
        now[2:] = np.logaddexp(now[2:], before[:-2] + skips)
    return arrivals


def _loss(logits: np.ndarray, labels: list[int], merge: bool) -> tuple[float, np.ndarray]:
    """One sequence's loss and its gradient. The states are the labels, with a blank before, between and after them."""
    logs = logits - np.logaddexp.reduce(logits.astype(float), 1, keepdims=True)
    blank = logs.shape[1] - 1
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    scores = logs[:, states]
    backward = _arrivals(scores[::-1, ::-1], states[::-1], blank, merge)[::-1, ::-1]
    through = _arrivals(scores, states, blank, merge) + scores + backward
    total, gradient = np.logaddexp.reduce(through[0]), np.exp(logs)
    if total > -np.inf:
        np.subtract.at(gradient.T, states, np.exp(through - total).T)
    return -total, gradient


@op(f"inputs: T, {_LABELS} -> loss: T, gradient: T", T=(dtypes.float32, dtypes.float64))
def CTCLoss(
    inputs: Array,
    indices: Array,
    values: Array,
    lengths: Array,
    *,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
) -> tuple[Array, Array]:
    """Minus the log-probability of each sparse row of labels, and its gradient. The last class is the blank."""
    sequences = list(sequences_of(inputs, lengths))
    check(values.ndim == 1 and indices.shape == (len(values), 2), "the labels must be a sparse matrix")
    rows = indices[:, 0]
    check(
        (np.diff(rows, prepend=0, append=len(sequences) - 1) >= 0).all(), "the labels' rows must be in order and range"
    )
    bounds = rows.searchsorted(np.arange(len(sequences) + 1))
    losses, gradients = np.zeros(len(sequences)), np.zeros_like(inputs)
    for row, logits in enumerate(sequences):
        given = values[bounds[row] : bounds[row + 1]].tolist()
        given = [label for label, _ in itertools.groupby(given)] if preprocess_collapse_repeated else given
        labels = [label for label in given if label < inputs.shape[2] - 1]  # larger ones pad the end
        check(labels == given[: len(labels)] and min(labels, default=0) >= 0, f"row {row} has a label out of range")
        if len(logits) >= max(len(labels), 1):
            losses[row], gradients[: len(logits), row] = _loss(logits, labels, ctc_merge_repeated)
        else:
            check(ignore_longer_outputs_than_inputs or not len(logits), f"row {row} has more labels than steps")
    return losses, gradients


CTCLoss.shape(lambda inputs, indices, values, lengths, **_: ((lengths.size,), inputs.shape))


@CTCLoss.grad
def _loss_grad(dys: Any, ys: Any, *inputs: Tensor, **attrs: bool) -> Tensor:
    return dys.loss[:, None] * ops.PreventGradient(ys.gradient, message="CTCLoss has no second derivative")


@composite(f"inputs: float32, {_LABELS} -> loss: float32, gradient: float32")
def CTCLossV2(
    inputs: Tensor,
    indices: Tensor,
    values: Tensor,
    lengths: Tensor,
    *,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
) -> tuple[Tensor, Tensor]:
    """CTCLoss with the first class as the blank, as graphs that were saved on a GPU have it."""
    loss, gradient = CTCLoss(
        ops.Roll(inputs, -1, 2),
        indices,
        values - 1,
        lengths,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    )
    return loss, ops.Roll(gradient, 1, 2)
