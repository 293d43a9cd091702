"""Fused recurrent cells.

An LSTM's weights are [inputs + units, 4 * units]. Its gates are i (input), ci (cell input), f (forget) and o (output);
cs is the cell's state, co its tanh, and h the output. `wci`, `wcf` and `wco` are the peepholes.
"""

from collections.abc import Sequence
from typing import Any

from tfio.runtime.core import Array, ArrayModule, Host, Op, Shape, Spec, Tensor, composite, op, ops
from tfio.runtime.ops.common import FLOATS, check, widen

_CELL = "x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T"
_GATES = "i: T, cs: T, f: T, o: T, ci: T, co: T"
_PEEPHOLE_GRADS = "wci_grad: T, wcf_grad: T, wco_grad: T"


def sigmoid(xp: ArrayModule, x: Array) -> Array:
    return 1 / (1 + xp.exp(-x))


def _check_cell(x: Array, cs: Array, h: Array, w: Array, peepholes: Sequence[Array], b: Array) -> None:
    check(
        x.ndim == cs.ndim == 2 and cs.shape == h.shape and len(x) == len(h),
        "x and the states must be matrices of one batch",
    )
    units = h.shape[1]
    check(
        w.shape == (x.shape[1] + units, 4 * units) and b.shape == (4 * units,), "w or b does not fit x and the states"
    )
    check(all(each.shape == (units,) for each in peepholes), f"each peephole must have {units} weights")


def lstm_step(
    xp: ArrayModule, gates: Array, cs: Array, peepholes: Sequence[Array], order: str, forget_bias: float, clip: float
) -> tuple[Array, ...]:
    """One step from the gates' inputs, which lie in `order`. It gives (i, cs, f, o, ci, co, h)."""
    parts = dict(zip(order, xp.split(gates, 4, 1), strict=True))
    wci, wcf, wco = peepholes or (0, 0, 0)
    i = sigmoid(xp, parts["i"] + cs * wci)
    f = sigmoid(xp, parts["f"] + forget_bias + cs * wcf)
    ci = xp.tanh(parts["c"])
    cs = ci * i + cs * f
    cs = cs.clip(-clip, clip) if clip > 0 else cs
    o, co = sigmoid(xp, parts["o"] + cs * wco), xp.tanh(cs)
    return i, cs, f, o, ci, co, co * o


def _step_back(
    xp: ArrayModule,
    cs_prev: Array,
    peepholes: Sequence[Array],
    step: Sequence[Array],
    dcs: Array,
    dh: Array,
    order: str,
) -> tuple[Array, Array, Array]:
    """The gradients of the state before a step, its gates and the peepholes. TensorFlow's ignore clipping too."""
    i, cs, f, o, ci, co = step
    wci, wcf, wco = peepholes or (0, 0, 0)
    do = dh * co * o * (1 - o)
    dcs = dcs + dh * o * (1 - co * co) + do * wco
    parts = {"i": dcs * ci * i * (1 - i), "c": dcs * i * (1 - ci * ci), "f": dcs * cs_prev * f * (1 - f), "o": do}
    dpeepholes = xp.stack([parts["i"] * cs_prev, parts["f"] * cs_prev, do * cs]).sum(1) * bool(peepholes)
    dgates = xp.concatenate([parts[gate] for gate in order], 1)
    return dcs * f + parts["i"] * wci + parts["f"] * wcf, dgates, dpeepholes


@op(f"{_CELL} -> {_GATES}, h: T", T=FLOATS)
def LSTMBlockCell(
    xp: ArrayModule, *inputs: Array, forget_bias: float = 1.0, cell_clip: float = 3.0, use_peephole: bool = False
) -> tuple[Array, ...]:
    """One step of an LSTM."""
    x, cs, h, w, *peepholes, b = map(widen, inputs)
    peepholes *= use_peephole
    _check_cell(x, cs, h, w, peepholes, b)
    return lstm_step(xp, xp.concatenate([x, h], 1) @ w + b, cs, peepholes, "icfo", forget_bias, cell_clip)


LSTMBlockCell.shape(lambda x, cs, *others, **attrs: (cs.shape,) * 7)


@op(f"{_CELL}, {_GATES}, cs_grad: T, h_grad: T -> cs_prev_grad: T, dicfo: T, {_PEEPHOLE_GRADS}", T=FLOATS)
def LSTMBlockCellGrad(xp: ArrayModule, *inputs: Array, use_peephole: bool) -> tuple[Array, ...]:
    """The gradients of LSTMBlockCell in its previous state, its gates and its peepholes."""
    _, cs, _, _, wci, wcf, wco, _, *step, dcs, dh = map(widen, inputs)
    dcs, dgates, dpeepholes = _step_back(xp, cs, [wci, wcf, wco] * use_peephole, step, dcs, dh, "icfo")
    return dcs, dgates, *dpeepholes


@LSTMBlockCellGrad.shape
def _cell_grad_shape(x: Spec, cs: Spec, *others: Spec, **attrs: Any) -> tuple[Shape, ...]:
    batch, units = cs.shape or (None, None)
    return cs.shape, (batch, units and 4 * units), *[(units,)] * 3


@LSTMBlockCell.grad
def _cell_grad(dys: Any, ys: Any, *inputs: Tensor, use_peephole: bool, **attrs: Any) -> tuple[Tensor, ...]:
    """As in TensorFlow, gradients enter only through `cs` and `h`."""
    x, _, h, w = inputs[:4]
    dcs, dgates, *dpeepholes = LSTMBlockCellGrad(*inputs, *ys[:6], dys.cs, dys.h, use_peephole=use_peephole)
    dxh, width = ops.MatMul(dgates, w, transpose_b=True), ops.Shape(x)[1]
    dw = ops.MatMul(ops.ConcatV2([x, h], 1), dgates, transpose_a=True)
    return dxh[:, :width], dcs, dxh[:, width:], dw, *dpeepholes, ops.BiasAddGrad(dgates)


def _steps(length: Host, x: Array) -> range:
    check(
        x.ndim == 3 and 0 <= length.item() <= len(x), "x must be [time, batch, inputs], with seq_len_max steps or more"
    )
    return range(length.item())


def _sequence(
    xp: ArrayModule, length: Host, inputs: Sequence[Array], order: str, use_peephole: bool, *options: float
) -> tuple[Array, ...]:
    x, cs, h, w, *peepholes, b = map(widen, inputs)
    peepholes *= use_peephole
    steps, width = _steps(length, x), x.shape[2]
    _check_cell(xp.empty(x.shape[1:], bool), cs, h, w, peepholes, b)
    projected = (x.reshape(-1, width) @ w[:width] + b).reshape(*x.shape[:2], len(b))
    outputs = xp.zeros((7, len(x), *h.shape), x.dtype)
    for t in steps:
        outputs[:, t] = xp.stack(lstm_step(xp, projected[t] + h @ w[width:], cs, peepholes, order, *options))
        cs, h = outputs[1, t], outputs[6, t]
    return tuple(outputs)


@op(f"seq_len_max: int64, {_CELL} -> {_GATES}, h: T", T=FLOATS)
def BlockLSTM(
    xp: ArrayModule,
    length: Host,
    *inputs: Array,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> tuple[Array, ...]:
    """LSTMBlockCell over the first steps of [time, batch, inputs]. The outputs of later steps are zero."""
    return _sequence(xp, length, inputs, "icfo", use_peephole, forget_bias, cell_clip)


@op(f"seq_len_max: int64, {_CELL} -> {_GATES}, h: T", T=FLOATS)
def BlockLSTMV2(
    xp: ArrayModule, length: Host, *inputs: Array, cell_clip: float = 0.0, use_peephole: bool = False
) -> tuple[Array, ...]:
    """BlockLSTM with no forget bias, and with the gates in the order i, f, ci, o."""
    return _sequence(xp, length, inputs, "ifco", use_peephole, 0, cell_clip)


def _through_time(lstm: Op, name: str, order: str) -> None:
    """Give rules to an LSTM over sequences, and define its gradient op."""

    def kernel(xp: ArrayModule, length: Host, *inputs: Array, use_peephole: bool) -> tuple[Array, ...]:
        x, cs_first, h_first, w, wci, wcf, wco, _, *gates, h, dcs_all, dh_all = map(widen, inputs)
        steps, width = _steps(length, x), x.shape[2]
        dcs, dh = xp.zeros((2, *h_first.shape), x.dtype)
        dgates, dpeepholes = xp.zeros((*x.shape[:2], w.shape[1]), x.dtype), xp.zeros((3, h.shape[2]), x.dtype)
        for t in reversed(steps):
            cs, step = gates[1][t - 1] if t else cs_first, [gate[t] for gate in gates]
            dcs, dgates[t], more = _step_back(
                xp, cs, [wci, wcf, wco] * use_peephole, step, dcs + dcs_all[t], dh + dh_all[t], order
            )
            dh = dgates[t] @ w[width:].T
            dpeepholes += more
        xh = xp.concatenate([x, xp.concatenate([h_first[None], h])[:-1]], 2)
        return (
            dgates @ w[:width].T,
            dcs,
            dh,
            xp.tensordot(xh, dgates, ((0, 1), (0, 1))),
            *dpeepholes,
            dgates.sum((0, 1)),
        )

    signature = (
        f"seq_len_max: int64, {_CELL}, {_GATES}, h: T, cs_grad: T, h_grad: T"
        f" -> x_grad: T, cs_prev_grad: T, h_prev_grad: T, w_grad: T, {_PEEPHOLE_GRADS}, b_grad: T"
    )
    gradient = Op(name, signature, kernel, doc=f"The gradients of {lstm.name}.", T=FLOATS)
    gradient.shape(lambda length, *inputs, **attrs: tuple(x.shape for x in inputs[:8]))
    lstm.shape(lambda length, x, cs, *others, **attrs: (((x.shape or (None,))[0], *(cs.shape or (None, None))),) * 7)

    @lstm.grad
    def rule(dys: Any, ys: Any, *inputs: Tensor, use_peephole: bool, **attrs: Any) -> Any:
        return None, *gradient(*inputs, *ys, dys.cs, dys.h, use_peephole=use_peephole)


_through_time(BlockLSTM, "BlockLSTMGrad", "icfo")
_through_time(BlockLSTMV2, "BlockLSTMGradV2", "ifco")

_GRU = "x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T"


@composite(f"{_GRU} -> r: T, u: T, c: T, h: T", T=FLOATS)
def GRUBlockCell(x: Tensor, h: Tensor, w_ru: Tensor, w_c: Tensor, b_ru: Tensor, b_c: Tensor) -> tuple[Tensor, ...]:
    """One step of a GRU: its reset gate, update gate, candidate and new state."""
    r, u = ops.Split(1, ops.Sigmoid(ops.BiasAdd(ops.MatMul(ops.ConcatV2([x, h], 1), w_ru), b_ru)), num_split=2)
    c = ops.Tanh(ops.BiasAdd(ops.MatMul(ops.ConcatV2([x, h * r], 1), w_c), b_c))
    return r, u, c, u * (h - c) + c


@composite(f"{_GRU}, r: T, u: T, c: T, d_h: T -> d_x: T, d_h_prev: T, d_c_bar: T, d_r_bar_u_bar: T", T=FLOATS)
def GRUBlockCellGrad(x: Tensor, h: Tensor, w_ru: Tensor, w_c: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
    """The gradients of GRUBlockCell in its input, its state, and what enters its candidate and its gates."""
    (r, u, c, dh), width = others[2:], ops.Shape(x)[1]
    dc = dh * (1 - u) * (1 - c * c)
    through_c = ops.MatMul(dc, w_c, transpose_b=True)
    dreset = through_c[:, width:]
    dru = ops.ConcatV2([dreset * h * r * (1 - r), dh * (h - c) * u * (1 - u)], 1)
    through_ru = ops.MatMul(dru, w_ru, transpose_b=True)
    return (through_c + through_ru)[:, :width], through_ru[:, width:] + dreset * r + dh * u, dc, dru
