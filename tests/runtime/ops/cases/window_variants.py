from tests.runtime.ops.cases.convolution import STRIDED, VOLUME, single
from tests.runtime.ops.cases.pooling import OVERLAPPING, distinct
from tests.runtime.ops.table import case, ints, normal, program, refusal

MIRRORED = [[0, 0], [1, 2], [2, 1], [0, 0]]
WINDOW = OVERLAPPING["ksize"], OVERLAPPING["strides"]
X = distinct(2, 5, 6, 2, dtype="float32")
NO_KERNEL = "TensorFlow has no CPU kernel for it"


def ungraded(each):
    return each.without("tf_gradient", because="TensorFlow has none")


@program(X, single(2, 3, 6, 2))
def max_pool_v2_gradients(ops, x, dy):
    y = ops.MaxPoolV2(x, *WINDOW, padding="SAME")
    dx = ops.MaxPoolGradV2(x, y, dy, *WINDOW, padding="SAME")
    return y, dx, ops.MaxPoolGradGradV2(x, y, dx, *WINDOW, padding="SAME")


def through_argmax(name, grad, **attrs):
    def function(ops, x, grad):
        return getattr(ops, name)(x, grad, ops.MaxPoolWithArgmax(x, **attrs)[1], **attrs)

    function.__name__ = name
    return ungraded(program(X, grad)(function))


CASES = [
    ungraded(case("Conv", single(2, 3, 5, 6, 2), single(3, 2, 2, 4), batch_dims=2, **STRIDED)),
    ungraded(case("Conv", single(2, 5, 6, 4), single(3, 2, 2, 4), groups=2, **STRIDED)).without(
        "values", because=NO_KERNEL
    ),
    ungraded(case("Conv", single(2, 4, 3, 5, 2), single(2, 2, 3, 2, 3), **VOLUME)),
    *[
        case(name, *inputs, **attrs).without("values", "tf_gradient", because=NO_KERNEL)
        for names, inputs, attrs in [
            (
                ("Conv2DBackpropInputV2", "Conv2DBackpropFilterV2"),
                (normal(2, 5, 6, 3), normal(3, 2, 3, 4), normal(2, 3, 3, 4)),
                STRIDED,
            ),
            (
                ("Conv3DBackpropInput", "Conv3DBackpropFilter"),
                (normal(2, 4, 3, 5, 2), normal(2, 2, 3, 2, 3), normal(2, 2, 3, 3, 3)),
                VOLUME,
            ),
        ]
        for name in names
    ],
    # One image, as TensorFlow's kernel repeats the first image's rows for the others.
    ungraded(case("FusedPadConv2D", X[:1], MIRRORED, single(3, 2, 2, 4), mode="REFLECT", **STRIDED)),
    ungraded(case("FusedResizeAndPadConv2D", X[:1], [7, 9], MIRRORED, single(3, 2, 2, 4), mode="SYMMETRIC", **STRIDED)),
    ungraded(max_pool_v2_gradients),
    case("MaxPoolV2", X, *WINDOW, padding="VALID"),
    case("MaxPoolV2", X, *map(ints, WINDOW), padding="SAME"),
    case("MaxPoolWithArgmax", X, **OVERLAPPING),
    case("MaxPoolWithArgmax", X, include_batch_in_index=True, **OVERLAPPING),
    case("MaxPoolWithArgmax", X.astype("int32") // 4, **OVERLAPPING),
    through_argmax("MaxPoolGradWithArgmax", single(2, 3, 6, 2), **OVERLAPPING),
    through_argmax("MaxPoolGradGradWithArgmax", X, **OVERLAPPING).without("values", because=NO_KERNEL),
    case("DataFormatDimMap", ints([[0, 1], [-1, 2]])),
    case("DataFormatVecPermute", ints([5, 6, 7, 8])),
    case("DataFormatVecPermute", ints([[1, 2], [3, 4]]), src_format="NHWC", dst_format="NCWH"),
    refusal("DataFormatVecPermute", ints([5, 6, 7, 8]), dst_format="NCHH"),
]
