"""Random numbers, assertions and printing."""

import numpy as np

from tests.runtime.ops.table import case, ints, normal, positive, program, refusal, strings

SEED = ints([-3, 7])
KEYED = ints([2**63 + 9], "uint64"), ints([2**64 - 2, 5], "uint64"), 1  # the counter carries into its high word
FLOATS = ("float32", "float64", "float16", "bfloat16")
LOGITS = np.array([[0, 1, -np.inf, 2], [5, 5, 5, np.nan]], "float32")
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def own_stream(each):
    return each.without("values", "tf_gradient", "gradient", because="see test_random.py for its distribution")


def gamma(each):
    return each.without("gradient", because="it is the slope at a fixed quantile; see test_random.py")


def advancing(each):
    return each.without(
        "values", "gradient", "vectorized", "gpu", "export", because="each call differs; see test_random.py"
    )


@program(ints([-2, 1, 77], "int64"))
def generator(ops, state):
    handle = ops.VarHandleOp(dtype="int64", shape=[3], shared_name=ANONYMOUS)
    ops.AssignVariableOp(handle, state)
    ops.RngSkip(handle, 1, 2)
    return [
        ops.RngReadAndSkip(handle, 1, 3),
        *[getattr(ops, f"Stateful{op}")(handle, 1, [5]) for op in ("Uniform", "StandardNormalV2", "TruncatedNormal")],
        ops.StatefulUniformFullInt(handle, 1, [3]),
        ops.StatefulUniformInt(handle, 1, [3], np.int64(-5), np.int64(5)),
        ops.ReadVariableOp(handle, dtype="int64"),
    ]


CASES = [
    *[case(op, SEED) for op in ("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg")],
    case("StatelessRandomGetAlg"),
    refusal("StatelessRandomGetKeyCounter", ints([1, 2, 3])),
    *[
        case(f"Stateless{op}V2", [7, 29], *KEYED, dtype=dtype)
        for op in ("RandomUniform", "RandomNormal", "TruncatedNormal")
        for dtype in FLOATS
    ],
    *[case(f"Stateless{op}", [3], SEED) for op in ("RandomUniform", "RandomNormal", "TruncatedNormal")],
    case("StatelessRandomUniformV2", ints([40000]), *KEYED),
    case("StatelessRandomNormalV2", ints([]), *KEYED[:2], 3),
    case("StatelessTruncatedNormalV2", [0, 2], *KEYED),
    refusal("StatelessRandomUniformV2", [2], *KEYED[:2], 2),
    refusal("StatelessRandomUniformV2", [-1], *KEYED),
    *[case("StatelessRandomUniformIntV2", [9], *KEYED, ints(-(2**31), t), ints(2**30, t)) for t in ("int32", "int64")],
    *[case("StatelessRandomUniformFullIntV2", [5], *KEYED, dtype=dtype) for dtype in ("int32", "uint64")],
    case("StatelessRandomUniformInt", [5], SEED, 3, 10),
    case("StatelessRandomUniformFullInt", [5], SEED, dtype="uint32"),
    refusal("StatelessRandomUniformInt", [5], SEED, 3, 3),
    case("StatelessShuffle", strings(list("abcdefg")), *KEYED),
    case("StatelessMultinomial", LOGITS, 9, SEED),
    refusal("StatelessMultinomial", LOGITS[0], 9, SEED),
    gamma(case("StatelessRandomGammaV2", [2, 3], SEED, positive(3))),
    gamma(case("StatelessRandomGammaV3", [200, 4], *KEYED, np.array([0.3, 1, 1.01, 9]))),
    own_stream(case("StatelessRandomPoisson", [2, 3], SEED, positive(3), dtype="int32")),
    own_stream(case("StatelessRandomBinomial", [2, 3], SEED, [4.0, 5, 6], 0.5)),
    case("RandomGammaGrad", positive(3), positive(3, seed=1)).without("gradient", because="TensorFlow has none"),
    *[
        advancing(case(op, [2, 3], dtype="float32"))
        for op in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")
    ],
    advancing(case("RandomUniformInt", ints([2]), 0, 5, seed=1)),
    advancing(case("RandomShuffle", normal(4, 2))),
    advancing(case("Multinomial", LOGITS, 3)),
    advancing(case("RandomGamma", [2], positive(3))),
    advancing(case("RandomPoissonV2", [2], positive(3))),
    advancing(case("Timestamp")),
    generator.without("vectorized", because="values pass through state, which hides them"),
    case("Assert", True, [1]),
    refusal("Assert", False, ["why", normal(5)]),
    refusal("Assert", [True, True], [1]),
    case("CheckNumerics", normal(3), message="x"),
    refusal("CheckNumerics", LOGITS, message="x"),
    case("PreventGradient", normal(3)).without("gradient", because="it forbids one"),
    *[
        case(op, normal(3)).without("tf_gradient", because="TensorFlow has none")
        for op in ("GuaranteeConst", "DeepCopy")
    ],
    case("Print", normal(3), [ints([1, 2])], message="x"),
    case("PrintV2", "text"),
]

CLASSES, SIZES = ints([[1, 4], [4, 0]], "int64"), {"num_true": 2, "num_sampled": 3, "range_max": 9, "unique": True}
CASES += [
    *[advancing(case(f"{kind}CandidateSampler", CLASSES, **SIZES)) for kind in ("Uniform", "LogUniform")],
    refusal("UniformCandidateSampler", CLASSES, **SIZES | {"num_sampled": 10}),
    case("ComputeAccidentalHits", CLASSES, ints([4, 7, 0], "int64"), num_true=2),
    advancing(case("RandomPoisson", [2], positive(3))),
    advancing(case("NonDeterministicInts", [2])),
    advancing(case("ParameterizedTruncatedNormal", [2, 3], normal(2), 1.0, -1.0, 1.0)),
    own_stream(case("StatelessParameterizedTruncatedNormal", [2, 3], SEED, normal(3), 1.0, -1.0, 1.0)),
    *[case("ToBool", x) for x in (normal(), ints(0), ints([0]), ints([]), strings(""))],
    case("FakeParam", dtype="float32", shape=[2, None]).without("values", because="TensorFlow's is uninitialised"),
]
