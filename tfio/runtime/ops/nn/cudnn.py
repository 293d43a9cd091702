"""The recurrent layers of models that were saved on a GPU, computed here without cuDNN.

`params` holds every weight and then every bias. Both go by layer, then direction, then input before recurrent, then
gate; a weight matrix is [units, inputs]. The gates are i, f, c, o for an LSTM, and r, z, h for a GRU.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tfio.dtypes import DType
from tfio.errors import UnimplementedError
from tfio.runtime.core import Array, ArrayModule, Op, Shape, Spec, Tensor, composite, op, ops
from tfio.runtime.ops.common import FLOATS, INDICES, check, widen
from tfio.runtime.ops.nn.recurrent import lstm_step, sigmoid

_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}
_DIRECTIONS = {"unidirectional": 1, "bidirectional": 2}
_INPUTS = "input: T, input_h: T, input_c: T, params: T"
_OUTPUTS = "output: T, output_h: T, output_c: T, reserve_space: T"
_SEEDS = ["seed", "seed2"]


def _check_modes(rnn_mode: str, input_mode: str, direction: str, num_proj: int) -> None:
    check(rnn_mode in _GATES and direction in _DIRECTIONS, f"there is no {direction} {rnn_mode} layer")
    if input_mode != "linear_input" or num_proj:
        raise UnimplementedError("tfio lacks cuDNN's skipped inputs and projections")


def _unpack(params: Array, widths: list[int], units: int, gates: int) -> Iterator[tuple[Array, Array, Array]]:
    """For each pass over the sequence, whose inputs have these widths: its input and recurrent weights, and biases."""
    rows = gates * units
    start, first_bias = 0, rows * (sum(widths) + units * len(widths))
    check(params.size == first_bias + 2 * rows * len(widths), "params does not fit the sizes of the inputs")
    for width, biases in zip(widths, params[first_bias:].reshape(-1, 2, rows), strict=True):
        middle, end = start + rows * width, start + rows * (width + units)
        yield params[start:middle].reshape(rows, width).T, params[middle:end].reshape(rows, units).T, biases
        start = end


def _cell(xp: ArrayModule, mode: str, given: Array, recurrent: Array, h: Array, c: Array) -> tuple[Array, Array]:
    """The next states, from the projections of the input and of `h`."""
    if mode == "lstm":
        _, c, *_, h = lstm_step(xp, given + recurrent, c, (), "ifco", 0, 0)
    elif mode == "gru":
        split = 2 * h.shape[1]
        reset, update = xp.split(sigmoid(xp, given[:, :split] + recurrent[:, :split]), 2, 1)
        h = update * h + (1 - update) * xp.tanh(given[:, split:] + reset * recurrent[:, split:])
    else:
        h = xp.tanh(given + recurrent) if mode == "rnn_tanh" else xp.maximum(given + recurrent, 0)
    return h, c


@op(f"{_INPUTS}, sequence_lengths: int32 -> {_OUTPUTS}, host_reserved: int8", T=FLOATS, ignored=_SEEDS)
def CudnnRNNV3(
    xp: ArrayModule,
    input: Array,
    input_h: Array,
    input_c: Array,
    params: Array,
    lengths: Array,
    *,
    rnn_mode: str = "lstm",
    input_mode: str = "linear_input",
    direction: str = "unidirectional",
    dropout: float = 0.0,
    num_proj: int = 0,
    is_training: bool = True,
    time_major: bool = True,
) -> tuple[Array, ...]:
    """Stacked recurrent layers over [time, batch, inputs]. Past a sequence's length, its output is zero."""
    _check_modes(rnn_mode, input_mode, direction, num_proj)
    states = [input_h, input_c if rnn_mode == "lstm" else input_h]
    x, hs, cs = (widen(each if time_major else each.swapaxes(0, 1)).copy() for each in (input, *states))
    check(x.ndim == hs.ndim == 3 and hs.shape == cs.shape, "the input and the states must have rank 3")
    (passes, batch, units), directions = hs.shape, _DIRECTIONS[direction]
    check(x.shape[1:2] == lengths.shape == (batch,), "the input, the states and the lengths must have one batch")
    check(passes and passes % directions == 0, "there must be a state for each layer and direction")
    if dropout and is_training and passes > directions:
        raise UnimplementedError("tfio lacks cuDNN's dropout between layers")

    widths = [x.shape[2]] * directions + [directions * units] * (passes - directions)
    weights = _unpack(widen(params).ravel(), widths, units, _GATES[rnn_mode])
    running = (xp.arange(len(x))[:, None] < lengths)[..., None]
    for first in range(0, passes, directions):
        y = xp.zeros((len(x), batch, directions, units), x.dtype)
        for backward in range(directions):
            (w, r, biases), h, c = next(weights), hs[first + backward], cs[first + backward]
            given = xp.tensordot(x, w, 1) + biases[0]
            for t in reversed(range(len(x))) if backward else range(len(x)):
                for state, new in zip((h, c), _cell(xp, rnn_mode, given[t], h @ r + biases[1], h, c), strict=True):
                    xp.copyto(state, new, where=running[t])
                y[t, :, backward] = xp.where(running[t], h, 0)
        x = y.reshape(len(x), batch, directions * units)
    x, hs, cs = (each if time_major else each.swapaxes(0, 1) for each in (x, hs, cs))
    return x, hs, cs if rnn_mode == "lstm" else xp.zeros(()), xp.zeros(0), xp.zeros(0, np.int8)


@CudnnRNNV3.shape
def _rnn_shape(x: Spec, h: Spec, *others: Spec, rnn_mode: str, direction: str, **attrs: Any) -> tuple[Shape, ...]:
    units = (h.shape or (None,))[-1]
    output = (*(x.shape or (None, None))[:2], units and units * _DIRECTIONS.get(direction, 1))
    return output, h.shape, h.shape if rnn_mode == "lstm" else (), (0,), (0,)


def _at_full_length(name: str, outputs: str) -> None:
    def function(
        input: Tensor,
        *others: Tensor,
        rnn_mode: str = "lstm",
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        dropout: float = 0.0,
        is_training: bool = True,
    ) -> tuple[Tensor, ...]:
        """CudnnRNNV3 on sequences that all have the full length."""
        modes = {"rnn_mode": rnn_mode, "input_mode": input_mode, "direction": direction}
        lengths = ops.Fill(ops.Shape(input)[1:2], ops.Shape(input)[0])
        results = CudnnRNNV3(input, *others, lengths, dropout=dropout, is_training=is_training, **modes)
        return results[: outputs.count(":")]

    Op(name, f"{_INPUTS} -> {outputs}", function, is_composite=True, T=FLOATS, ignored=_SEEDS)


_at_full_length("CudnnRNN", _OUTPUTS)
_at_full_length("CudnnRNNV2", f"{_OUTPUTS}, host_reserved: int8")


@composite(
    "num_layers: int32, num_units: int32, input_size: int32, weights: num_params*T, biases: num_params*T -> params: T",
    T=FLOATS,
    ignored=["rnn_mode", "input_mode", "direction", "dropout", *_SEEDS],
)
def CudnnRNNCanonicalToParams(
    layers: Tensor, units: Tensor, width: Tensor, weights: list[Tensor], biases: list[Tensor]
) -> Tensor:
    """The separate weights and biases of a checkpoint, as one vector of parameters."""
    return ops.ConcatV2([ops.Reshape(each, [-1]) for each in weights + biases], 0)


@composite(
    "num_layers: int32, num_units: int32, input_size: int32 -> params_size: S",
    S=INDICES,
    ignored=["dropout", *_SEEDS],
)
def CudnnRNNParamsSize(
    layers: Tensor,
    units: Tensor,
    width: Tensor,
    *,
    T: DType,
    S: DType,
    rnn_mode: str = "lstm",
    input_mode: str = "linear_input",
    direction: str = "unidirectional",
    num_proj: int = 0,
) -> Tensor:
    """How many weights and biases some layers have."""
    _check_modes(rnn_mode, input_mode, direction, num_proj)
    layers, units, width = (ops.Cast(each, DstT=S) for each in (layers, units, width))
    directions = _DIRECTIONS[direction]
    return directions * _GATES[rnn_mode] * units * (width + (layers - 1) * directions * units + layers * (units + 2))
