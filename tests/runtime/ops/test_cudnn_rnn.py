"""CudnnRNN, which TensorFlow runs only on a GPU, against the Keras layers that are saved as it there."""

import numpy as np
import pytest

from tests.runtime.ops.cases.convolution import single
from tests.runtime.ops.table import assert_same
from tfio import runtime as rt
from tfio.errors import UnimplementedError

X, LENGTHS = single(3, 6, 4), np.int32([6, 2, 4])
MASK = np.arange(6) < LENGTHS[:, None]


def canonical(layer):
    """A layer's weights and biases, gate by gate in cuDNN's order."""
    kernel, recurrent, bias = layer.get_weights()
    order = {1: [0], 3: [1, 0, 2], 4: [0, 1, 2, 3]}[kernel.shape[1] // layer.units]
    biases = bias if bias.ndim == 2 else [bias, 0 * bias]
    return [
        [np.split(each.T, len(order))[gate] for each in pair for gate in order]
        for pair in [(kernel, recurrent), biases]
    ]


@pytest.mark.filterwarnings("ignore:.*input with a mask attached")
@pytest.mark.parametrize(("mode", "kind"), [("lstm", "LSTM"), ("gru", "GRU"), ("rnn_tanh", "SimpleRNN")])
def test_two_bidirectional_layers_with_padding(tf, mode, kind):
    layers = tf.keras.layers
    expected, states, weights, biases = X, [], [], []
    for _ in range(2):
        one = getattr(layers, kind)(5, return_sequences=True, return_state=True, bias_initializer="random_normal")
        both = layers.Bidirectional(one)
        expected, *last = both(tf.constant(expected), mask=tf.constant(MASK))
        states += last[:: len(last) // 2]
        for layer in (both.forward_layer, both.backward_layer):
            weights += canonical(layer)[0]
            biases += canonical(layer)[1]

    attrs, zeros = {"rnn_mode": mode, "direction": "bidirectional"}, np.zeros((3, 4, 5), "float32")
    params = rt.raw_ops.CudnnRNNCanonicalToParams(2, 5, 4, weights, biases, **attrs)
    assert (int(rt.raw_ops.CudnnRNNParamsSize(2, 5, 4, T="float32", S="int64", **attrs)),) == params.shape
    output, h, *_ = rt.raw_ops.CudnnRNNV3(X, zeros, zeros, params, LENGTHS, time_major=False, **attrs)
    assert_same([output, h], [expected, tf.stack(states, 1)])


def test_projection_is_refused():
    with pytest.raises(UnimplementedError, match="projections"):
        rt.raw_ops.CudnnRNNV3(X, single(1, 6, 2), single(1, 6, 2), single(64), [3] * 6, num_proj=1)
