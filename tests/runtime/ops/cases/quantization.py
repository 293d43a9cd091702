import numpy as np

from tests.runtime.ops.cases.convolution import single
from tests.runtime.ops.table import case, program, refusal

X = single(20, 3) * 2
LOW, HIGH = np.float32([-1, 0.5, 0]), np.float32([1, 3, 0])
MODES = ["MIN_COMBINED", "MIN_FIRST", "SCALED"]


def round_trip(low, high, T, **attrs):
    @program(X)
    def quantize_and_back(ops, x):
        levels, *ends = ops.QuantizeV2(x, low, high, T=T, **attrs)
        return *ends, ops.Dequantize(levels, *ends, **attrs)

    return quantize_and_back


STEPS = [
    case("FakeQuantWithMinMaxArgs", X),
    case("FakeQuantWithMinMaxArgs", X, min=-1.0, max=1.0, num_bits=3, narrow_range=True),
    case("FakeQuantWithMinMaxArgsGradient", X, X * 3, min=0.5),
    *[case("FakeQuantWithMinMaxVars", X, *ends) for ends in zip(LOW.tolist(), HIGH.tolist(), strict=True)],
    case("FakeQuantWithMinMaxVarsGradient", X, X, -1.0, 2.0),
    case("FakeQuantWithMinMaxVarsPerChannel", X, LOW, HIGH, num_bits=4),
    case("FakeQuantWithMinMaxVarsPerChannelGradient", X, X, LOW, HIGH),
    case("QuantizeAndDequantize", X, num_bits=4).without("values", because="TensorFlow runs it only in old graphs"),
    case("QuantizeAndDequantizeV2", X, 0.0, 0.0),
    case("QuantizeAndDequantizeV2", X, -1.0, 3.0, range_given=True, signed_input=False, round_mode="HALF_UP"),
    case("QuantizeAndDequantizeV3", X, -2.0, 1.0, 3, narrow_range=True),
    case("QuantizeAndDequantizeV4", X, LOW, HIGH, axis=1),
    case("QuantizeAndDequantizeV4", X, -1.0, 2.0, range_given=True),
    case("QuantizeAndDequantizeV4Grad", X, X, -1.0, 2.0),
    *[round_trip(-1.5, 2.5, T, mode=mode) for T in ("quint16", "qint8", "qint16") for mode in MODES],
    round_trip(-1.0, 1.55, "quint8", mode="MIN_FIRST"),  # zero is a level
    round_trip(-1.5, 2.5, "quint8", mode="MIN_FIRST"),
    round_trip(-3.0, 2.5, "qint8", mode="SCALED", narrow_range=True),
    *[round_trip(LOW, HIGH, "quint8", mode=mode, axis=1) for mode in ("MIN_COMBINED", "SCALED")],
]

CASES = [
    *[each.without("gradient", because="a step has no slope; see test_nn_special.py") for each in STEPS],
    refusal("FakeQuantWithMinMaxArgs", X, min=1.0, max=1.0),
    refusal("FakeQuantWithMinMaxArgs", X, num_bits=1),
    refusal("FakeQuantWithMinMaxVarsPerChannel", X, LOW[:1], HIGH[:1]),
    refusal("QuantizeAndDequantizeV2", X, 2.0, 1.0, range_given=True),
    refusal("QuantizeV2", X, 2.0, 1.0, T="quint8"),
]
