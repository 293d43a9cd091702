import numpy as np

from tests.runtime.ops.table import case, ints, normal, program, refusal

NAMES = ["Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"]
EXTREMES = np.array([-np.inf, -200, -30, -1e-3, 0, 1e-3, 6, 30, 200, np.inf, np.nan], np.float32)
LABELS = np.array([[0.25, 0.25, 0.5], [0, 1, 0]])


@program(normal(2, 3))
def cross_entropy_loss(ops, logits):
    return ops.SoftmaxCrossEntropyWithLogits(logits, LABELS)


CASES = [
    *[case(name, normal(3, 4) * 4) for name in NAMES],
    *[case(name, normal(3, 4, dtype=dtype)) for name in NAMES for dtype in ("float16", "bfloat16")],
    *[case(name, EXTREMES).without("gradient", because="not finite") for name in NAMES],
    *[
        case(f"{name}Grad", normal(3, 4), normal(3, 4, seed=1)).without("tf_gradient", because="it has none")
        if name == "Softsign"
        else case(f"{name}Grad", normal(3, 4), normal(3, 4, seed=1))
        for name in NAMES
    ],
    case("Relu", normal(5, dtype="int32")),
    case("Relu6", normal(9, dtype="int8")),
    case("LeakyRelu", normal(5), alpha=1.5),
    case("LeakyRelu", normal(5), alpha=-0.5),
    refusal("Elu", ints([1])),
    case("BiasAdd", normal(2, 3), normal(3)),
    case("BiasAdd", normal(2, 3, 4, dtype="int32"), normal(4, dtype="int32")),
    case("BiasAdd", normal(2, 3, 4, 5), normal(3), data_format="NCHW"),
    case("BiasAdd", normal(2, 3, 4), normal(3), data_format="NCHW"),
    case("BiasAdd", normal(0, 3), normal(3)),
    case("BiasAddV1", normal(2, 3), normal(3)),
    case("BiasAddGrad", normal(2, 3, 4)),
    case("BiasAddGrad", normal(2, 3, 4, 5), data_format="NCHW"),
    refusal("BiasAdd", normal(2, 3), normal(1)),
    refusal("BiasAdd", normal(3), normal(3)),
    refusal("BiasAdd", normal(2, 3), normal(1, 3)),
    *[
        each
        for name in ("Softmax", "LogSoftmax")
        for each in (
            case(name, normal(2, 3, 4)),
            case(name, normal(4) + 1000),
            case(name, normal(2, 4, dtype="float16")),
            case(name, normal(2, 0)).without("tf_gradient", because="TensorFlow's fails without classes"),
            case(name, np.array([[0, -np.inf, 1]], np.float32)).without("gradient", because="not finite"),
            refusal(name, normal()),
        )
    ],
    cross_entropy_loss,
    case("SoftmaxCrossEntropyWithLogits", normal(2, 3), LABELS).without(
        "gradient", because="TensorFlow's gradient holds only while the labels sum to 1"
    ),
    case("SoftmaxCrossEntropyWithLogits", normal(2, 3), LABELS[:1].tolist()),
    case("SparseSoftmaxCrossEntropyWithLogits", normal(4, 3), ints([2, 0, 1, 1])),
    case("SparseSoftmaxCrossEntropyWithLogits", normal(0, 3), ints([], "int64")),
    refusal("SparseSoftmaxCrossEntropyWithLogits", normal(2, 3), ints([-1, 0])),
    refusal("SparseSoftmaxCrossEntropyWithLogits", normal(2, 3), ints([3, 0])),
    refusal("SparseSoftmaxCrossEntropyWithLogits", normal(2, 3), ints([0])),
    case("L2Loss", normal(2, 3)),
]
