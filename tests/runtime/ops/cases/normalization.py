from tests.runtime.ops.cases.convolution import single
from tests.runtime.ops.table import case, normal, program, refusal

MEAN, VARIANCE = [0.5, -1.0, 2.0], [1.5, 0.25, 3.0]
X, SCALE, OFFSET = single(2, 3, 4, 3), single(3), single(3, seed=1)


def normalized(name, x, **attrs):
    def function(ops, x, scale, offset):
        return getattr(ops, name)(x, scale, offset, MEAN, VARIANCE, **attrs)[0]

    function.__name__ = name
    return program(x, SCALE, OFFSET)(function)


def statistics(mean, variance, **attrs):
    @program(X)
    def running_statistics(ops, x):
        return ops.FusedBatchNormV3(x, SCALE, OFFSET, mean, variance, **attrs)[1:3]

    return running_statistics.without("gradient", because="TensorFlow lets none through the statistics")


def gradient_op(version, **attrs):
    def function(ops, dy, x, scale):
        reserves = getattr(ops, f"FusedBatchNorm{version}")(x, scale, OFFSET, MEAN, VARIANCE, **attrs)[3:]
        reserves = reserves if attrs["is_training"] else (MEAN, VARIANCE, *reserves[2:])
        return getattr(ops, f"FusedBatchNormGrad{version}")(dy, x, scale, *reserves, **attrs)[:3]

    function.__name__ = f"FusedBatchNormGrad{version}"
    return program(single(2, 3, 4, 3, seed=1), X, SCALE)(function).within(1e-4)


def global_normalization(name, *last, scale):
    arrays = normal(2, 3, 4, 3), normal(3), abs(normal(3, seed=1)) + 1, normal(3, seed=2), *last
    return case(name, *arrays, variance_epsilon=0.125, scale_after_normalization=scale).without(
        "values", "tf_gradient", because="TensorFlow runs it only in old graphs; see test_nn_special.py"
    )


CASES = [
    *[
        each
        for version in ("", "V2", "V3")
        for training in (False, True)
        for each in (
            normalized(f"FusedBatchNorm{version}", X, is_training=training, epsilon=0.01),
            gradient_op(version, is_training=training),
        )
    ],
    normalized("FusedBatchNormV3", X, data_format="NCHW"),
    normalized("FusedBatchNormV3", single(2, 3, 2, 2, 4), data_format="NCDHW", is_training=False),
    normalized("FusedBatchNormV3", single(2, 2, 2, 2, 3), data_format="NDHWC"),
    normalized("FusedBatchNormV3", X.astype("float16")).within(4e-3),
    statistics([], []),
    statistics(MEAN, VARIANCE, exponential_avg_factor=0.25),
    statistics(MEAN, VARIANCE, is_training=False),
    refusal("FusedBatchNormV3", X, SCALE[:1], OFFSET, MEAN, VARIANCE),
    refusal("FusedBatchNormV3", X[0], SCALE, OFFSET, MEAN, VARIANCE),
    *[global_normalization("BatchNormWithGlobalNormalization", normal(3, seed=3), scale=on) for on in (False, True)],
    global_normalization("BatchNormWithGlobalNormalizationGrad", normal(2, 3, 4, 3, seed=1), scale=True),
]
