import numpy as np

from tests.runtime.ops.cases.convolution import single
from tests.runtime.ops.table import case, ints, program, refusal

STATES = single(2, 3), single(2, 3, seed=1)
WEIGHTS = single(7, 12) / 2, single(3), single(3, seed=1), single(3, seed=2), single(12)
X, SEQUENCE = single(2, 4), single(5, 2, 4)
GRU = X, STATES[0], single(7, 6), single(7, 3), single(6), single(3)
GONE = "TensorFlow's left with tf.contrib"
LOGITS, LENGTHS = single(8, 3, 4) * 2, ints([8, 5, 3])


def lstm(name, x, *length, **attrs):
    def function(ops, *tensors):
        outputs = getattr(ops, name)(*length, *tensors, **attrs)
        return outputs[1], outputs[6]

    function.__name__ = name
    each = program(x, *STATES, *WEIGHTS)(function)
    return each.without("second_order", "forward", because="its gradient has none of its own, as in TensorFlow")


def gradient_op(name, gradient, inputs, kept, grads, *length, **attrs):
    def function(ops, *tensors):
        outputs = getattr(ops, name)(*length, *tensors, **attrs)
        return getattr(ops, gradient)(*length, *tensors, *outputs[:kept], *grads, **attrs)

    function.__name__ = gradient
    return program(*inputs)(function).without("gradient", because="TensorFlow has none")


@program(*GRU)
def gru_state(ops, *tensors):
    return ops.GRUBlockCell(*tensors)[3]


VALUES = [
    case("LSTMBlockCell", X, *STATES, *WEIGHTS, cell_clip=0.5, forget_bias=0.3),
    case("BlockLSTM", 5, SEQUENCE, *STATES, *WEIGHTS, cell_clip=0.5, use_peephole=True),
    case("GRUBlockCell", *GRU),
]
DECODERS = [
    case("CTCGreedyDecoder", LOGITS, LENGTHS),
    case("CTCGreedyDecoder", LOGITS, ints([8, 0, 3]), merge_repeated=True, blank_index=0),
    case("CTCBeamSearchDecoder", LOGITS, LENGTHS, beam_width=100, top_paths=3),
    case("CTCBeamSearchDecoder", single(30, 6, 9), ints([30] * 6), beam_width=10, top_paths=10),
    case("CTCBeamSearchDecoder", LOGITS, LENGTHS, beam_width=3, top_paths=2, merge_repeated=False),
]

CASES = [
    *[each.without("gradient", because="TensorFlow lets none in through the gates") for each in VALUES],
    *[
        lstm("LSTMBlockCell", X, cell_clip=-1.0, use_peephole=on).without("tf_gradient", because=GONE)
        for on in (False, True)
    ],
    lstm("BlockLSTM", SEQUENCE, 4, cell_clip=-1.0, use_peephole=True),
    lstm("BlockLSTMV2", SEQUENCE, 5).without("tf_gradient", because="TensorFlow's disagrees with finite differences"),
    refusal("LSTMBlockCell", X[:, 1:], *STATES, *WEIGHTS),
    gradient_op("LSTMBlockCell", "LSTMBlockCellGrad", (X, *STATES, *WEIGHTS), 6, STATES, use_peephole=True),
    *[
        gradient_op(name, gradient, (SEQUENCE, *STATES, *WEIGHTS), 7, [single(5, 2, 3)] * 2, 5, use_peephole=True)
        for name, gradient in [("BlockLSTM", "BlockLSTMGrad"), ("BlockLSTMV2", "BlockLSTMGradV2")]
    ],
    gru_state.without("tf_gradient", because=GONE),
    gradient_op("GRUBlockCell", "GRUBlockCellGrad", GRU, 3, STATES[1:]),
    *[each.without("gradient", "vectorized", because="it gives a varying number of labels") for each in DECODERS],
    refusal("CTCGreedyDecoder", LOGITS, np.int32([9, 1, 1])),
]


@program(SEQUENCE, single(1, 2, 3), single(3, 4), single(3, 3), single(3))
def canonical_weights(ops, x, h, w, r, b):
    params = ops.CudnnRNNCanonicalToParams(1, 3, 4, [w, r], [b, b], rnn_mode="rnn_tanh")
    return ops.CudnnRNN(x, h, 0.0, params, rnn_mode="rnn_tanh")


CASES += [
    each.without("values", "gradient", "export", because="TensorFlow needs a GPU for it; see test_cudnn_rnn.py")
    for each in (
        canonical_weights,
        case("CudnnRNNV2", SEQUENCE, single(1, 2, 3), single(1, 2, 3), single(108)),
        case(
            "CudnnRNNV3", SEQUENCE, single(2, 2, 3), 0.0, single(162), [5, 2], rnn_mode="gru", direction="bidirectional"
        ),
    )
]

LABELS = ints([[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [2, 0]], "int64"), ints([1, 1, 2, 0, 2, 1])


def ctc_loss(name, logits, labels=LABELS, lengths=LENGTHS, **attrs):
    def function(ops, *tensors):
        return getattr(ops, name)(*tensors, **attrs)[0]

    function.__name__ = name
    each = program(logits, *labels, lengths)(function)
    return each.without("second_order", "forward", because="it has no second derivative, as in TensorFlow")


CASES += [
    ctc_loss("CTCLoss", LOGITS.astype("float64")).within(1e-6),  # TensorFlow sums in float32
    ctc_loss("CTCLoss", LOGITS, ctc_merge_repeated=False),
    ctc_loss("CTCLoss", LOGITS, preprocess_collapse_repeated=True),
    ctc_loss("CTCLoss", LOGITS, lengths=ints([2, 5, 0]), ignore_longer_outputs_than_inputs=True),
    ctc_loss("CTCLossV2", LOGITS, (LABELS[0], LABELS[1] + 1)).without(
        "values", "tf_gradient", because="TensorFlow needs a GPU for it; see test_nn_special.py"
    ),
    refusal("CTCLoss", LOGITS, *LABELS, ints([2, 5, 3])),
    refusal("CTCLoss", LOGITS, LABELS[0], ints([3, 1, 2, 0, 2, 1]), LENGTHS),
    case("CudnnRNNParamsSize", 2, 5, 4, T="float32", S="int32").without("values", because="see test_cudnn_rnn.py"),
]
