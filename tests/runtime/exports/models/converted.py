"""Graphs that TensorFlow's own tools have rewritten: frozen from TF2, optimised, or saved a second time."""

import numpy as np

from tests.runtime.exports.harness import Export, exported
from tests.runtime.exports.saving import floats, save_function, save_keras, save_tf1, strings
from tests.runtime.ops.table import TensorFlowOps


def save_graph_def(folder, graph_def, feeds, fetches):
    import tensorflow as tf

    (folder / "frozen.pb").write_bytes(graph_def.SerializeToString())
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        outputs = session.run({name: name for name in fetches}, feeds)
    return Export("frozen.pb", None, [(feeds, {name: np.asarray(y) for name, y in outputs.items()})])


def frozen(function, *inputs, **options):
    """The GraphDef that `convert_variables_to_constants_v2` makes, with feeds and fetches for it."""
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    specs = [tf.TensorSpec.from_tensor(tf.constant(x)) for x in inputs]
    result = convert_variables_to_constants_v2(tf.function(function).get_concrete_function(*specs), **options)
    feeds = {x.name: value for x, value in zip(result.inputs, inputs, strict=True)}
    return result.graph.as_graph_def(add_shapes=True), feeds, [y.name for y in result.outputs]


def recurrent():
    import tf_keras as keras

    layers = keras.layers
    stack = [layers.Masking(), layers.Bidirectional(layers.LSTM(4, return_sequences=True)), layers.GRU(3)]
    model = keras.Sequential([keras.Input((5, 2)), *stack, layers.BatchNormalization()])
    return lambda x: model(x)


def branching(x, k):
    import tensorflow as tf

    def row(y):
        return tf.switch_case(k, [lambda: y + 1, lambda: tf.cond(y[0] > 0, lambda: y * 2, lambda: -y), lambda: y * y])

    return tf.map_fn(row, x), tf.switch_case(k - 5, [lambda: x, lambda: x + 1, lambda: x + 2])


@exported(quick=True)
def frozen_with_switch_and_merge(folder):
    return save_graph_def(folder, *frozen(branching, floats(4, 3), np.int32(1)))


@exported()
def frozen_rnn_with_switch_and_merge(folder):
    return save_graph_def(folder, *frozen(recurrent(), floats(3, 5, 2)))


@exported()
def frozen_rnn_with_functions(folder):
    return save_graph_def(folder, *frozen(recurrent(), floats(3, 5, 2), lower_control_flow=False))


def convolutional(x):
    import tensorflow as tf

    y = tf.nn.conv2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT"), floats(3, 3, 2, 4), 1, "VALID")
    y = tf.nn.relu6(tf.nn.bias_add(y, floats(4)))
    y = tf.pad(tf.compat.v1.image.resize_bilinear(y, [8, 8]), [[0, 0], [1, 1], [1, 1], [0, 0]], "SYMMETRIC")
    y = tf.nn.conv2d(y, floats(3, 3, 4, 4), 1, "VALID")
    y = tf.compat.v1.nn.fused_batch_norm(y, floats(4), floats(4), floats(4), floats(4) ** 2, is_training=False)[0]
    return tf.nn.leaky_relu(tf.nn.bias_add(tf.reshape(y, [-1, 256]) @ floats(256, 3), floats(3)), 0.1)


def with_grappler(graph_def, feeds, fetches):
    import tensorflow as tf
    from tensorflow.python.grappler import tf_optimizer

    for node in graph_def.node:
        node.device = "/device:CPU:0"
    meta = tf.compat.v1.MetaGraphDef(graph_def=graph_def)
    meta.collection_def["train_op"].node_list.value.extend(fetches)
    return tf_optimizer.OptimizeGraph(tf.compat.v1.ConfigProto(), meta), feeds, fetches


@exported()
def convolutions_after_grappler(folder):
    return save_graph_def(folder, *with_grappler(*frozen(convolutional, floats(2, 5, 5, 2))))


@exported()
def control_flow_after_grappler(folder):
    return save_graph_def(folder, *with_grappler(*frozen(branching, floats(4, 3), np.int32(1))))


@exported()
def optimized_for_inference(folder):
    from tensorflow.python.tools.optimize_for_inference_lib import optimize_for_inference

    graph_def, feeds, fetches = frozen(convolutional, floats(1, 5, 5, 2))  # TensorFlow's fused op mixes up batches
    inputs, outputs = ([name.removesuffix(":0") for name in names] for names in (feeds, fetches))
    return save_graph_def(folder, optimize_for_inference(graph_def, inputs, outputs, 1), feeds, fetches)


@exported()
def quantized_to_eight_bits(folder):
    """As the graph transform tool left a classifier: each layer in integers, between a Quantize and a Dequantize."""
    import tensorflow as tf

    def quantized(x):
        return tf.quantization.quantize(x, tf.reduce_min(x), tf.reduce_max(x), tf.quint8)

    def layer(op, x, weights, **attrs):
        (x, *x_ends), (weights, *weight_ends) = x, quantized(weights)
        wide = op(x, weights, *x_ends, *weight_ends, **attrs)
        return ops.Requantize(*wide, *ops.RequantizationRange(*wide), out_type=tf.quint8)

    def network(images):
        window = {"strides": [1, 2, 2, 1], "padding": "SAME"}
        y = layer(ops.QuantizedConv2D, quantized(images), floats(3, 3, 2, 4), **window)
        y = ops.QuantizedRelu(*layer(ops.QuantizedBiasAdd, y, floats(4), out_type=tf.qint32))
        levels, *ends = ops.QuantizedMaxPool(*y, ksize=[1, 2, 2, 1], **window)
        y = layer(ops.QuantizedMatMul, ops.QuantizedReshape(levels, [2, -1], *ends), floats(16, 3))
        return tf.nn.softmax(tf.quantization.dequantize(*y) / 10)

    ops = TensorFlowOps(tf)
    return save_tf1(folder, network, floats(2, 8, 8, 2), form="frozen")


@exported()
def batched_for_serving(folder):
    import tensorflow as tf

    w = tf.Variable(floats(3, 2))
    batched = tf.nondifferentiable_batch_function(1, 8, 1000, autograph=False)(lambda x: tf.tanh(x @ w))
    return save_function(folder, batched, floats(2, 3), tracked=w)


@exported()
def compiled_with_xla(folder):
    import tensorflow as tf

    w = tf.Variable(floats(3, 2))
    return save_function(folder, tf.function(lambda x: tf.tanh(x @ w), jit_compile=True), floats(2, 3), tracked=w)


@exported(quick=True)
def loaded_and_saved_again(folder):
    """What `hub.KerasLayer` leads to: tables, assets and variables that belong to a restored object."""
    import tensorflow as tf

    (folder / "words.txt").write_text("a\nb\nc\n")
    table = tf.lookup.StaticVocabularyTable(
        tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1), 2
    )
    counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
    counts.insert(["b"], [5.0])
    vectors = tf.Variable(floats(5, 3))

    def embed(words):
        counts.insert(words, counts.lookup(words) + 1)
        return tf.gather(vectors, table.lookup(words)) * counts.lookup(words)[:, None]

    words = strings(["b", "zebra", "c"])
    save_function(folder / "first", embed, words, tracked=[table, counts, vectors])
    (folder / "words.txt").unlink()
    inner = tf.saved_model.load(str(folder / "first" / "model"))
    return save_function(folder, lambda x: inner.serve(x)["output_0"] * 2, words, tracked=inner, calls=2)


@exported()
def tf1_model_inside_a_tf2_one(folder):
    import tensorflow as tf

    def network(x):
        w = tf.compat.v1.get_variable("w", initializer=floats(3, 3), use_resource=True)
        return tf.compat.v1.scan(lambda state, row: tf.tanh(tf.linalg.matvec(w, state) + row), x)

    save_tf1(folder / "first", network, floats(4, 3))
    inner = tf.saved_model.load(str(folder / "first" / "model"))
    return save_function(folder, lambda x: inner.signatures["serving_default"](input_0=x), floats(4, 3), tracked=inner)


@exported()
def trained_with_a_mirrored_strategy(folder):
    import tensorflow as tf
    import tf_keras as keras

    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2), keras.layers.BatchNormalization()])
        model.compile("adam", "mse")
    model.train_on_batch(floats(4, 3), floats(4, 2))
    return save_keras(folder, model, floats(2, 3))
