"""Graphs as TensorFlow 1 built them: Switch and Merge, TensorArrays and reference variables."""

import functools

import numpy as np

from tests.runtime.exports.harness import exported
from tests.runtime.exports.saving import floats, integers, save_tf1, strings

SEQUENCES, LENGTHS = floats(3, 6, 4), np.array([6, 2, 4], np.int32)


def graph(*inputs, form="saved_model", calls=1, quick=False):
    """Register `function(v1, *placeholders)`."""

    def register(function):
        @exported(function.__name__, quick=quick)
        @functools.wraps(function)
        def build(folder):
            import tensorflow as tf

            return save_tf1(folder, functools.partial(function, tf.compat.v1), *inputs, form=form, calls=calls)

    return register


def cells():
    from tf_keras.src.layers.rnn import legacy_cells

    return legacy_cells


def weights(v1, name, *shape):
    return v1.get_variable(name, initializer=floats(*shape, seed=len(name)))


@graph(SEQUENCES, LENGTHS, form="meta", quick=True)
def dynamic_rnn(v1, x, lengths):
    return v1.nn.dynamic_rnn(cells().LSTMCell(5, use_peepholes=True, num_proj=3), x, lengths, dtype=v1.float32)


@graph(SEQUENCES, LENGTHS, form="frozen")
def bidirectional_dynamic_rnn(v1, x, lengths):
    return v1.nn.bidirectional_dynamic_rnn(cells().GRUCell(5), cells().GRUCell(3), x, lengths, dtype=v1.float32)


@graph(SEQUENCES)
def stacked_rnn(v1, x):
    stack = cells().MultiRNNCell([cells().BasicLSTMCell(5), cells().BasicRNNCell(3)])
    return v1.nn.dynamic_rnn(stack, x, dtype=v1.float32)


@graph(SEQUENCES, LENGTHS, form="frozen")
def static_rnn_with_lengths(v1, x, lengths):
    return v1.nn.static_rnn(cells().GRUCell(5), v1.unstack(x, axis=1), dtype=v1.float32, sequence_length=lengths)


@graph(SEQUENCES, LENGTHS, form="meta")
def raw_rnn(v1, x, lengths):
    cell, batch = cells().BasicLSTMCell(5), v1.shape(x)[0]
    steps = v1.TensorArray(v1.float32, 6).unstack(v1.transpose(x, [1, 0, 2]))

    def advance(time, output, state, loop_state):
        done = time >= lengths
        following = v1.cond(v1.reduce_all(done), lambda: v1.zeros([batch, 4]), lambda: steps.read(time))
        return done, following, cell.zero_state(batch, v1.float32) if output is None else state, output, None

    outputs, state, _ = v1.nn.raw_rnn(cell, advance)
    return outputs.stack(), state


@graph(floats(3, 4), quick=True)
def nested_loops_and_conds(v1, x):
    w = weights(v1, "w", 4, 4)

    def inner(j, y):
        even = v1.equal(j % 2, 0)
        return j + 1, v1.cond(even, lambda: v1.tanh(y @ w), lambda: v1.cond(y[0, 0] > 0, lambda: -y, lambda: y + x))

    def outer(i, y):
        return i + 1, v1.cond(i > 0, lambda: v1.while_loop(lambda j, _: j < i, inner, [0, y])[1], lambda: y * 2)

    return v1.while_loop(lambda i, _: i < 5, outer, [0, x])


@graph(floats(5, 3), form="frozen")
def map_scan_and_fold(v1, x):
    rows = v1.map_fn(lambda row: v1.scan(lambda total, item: total * 0.5 + item, row), x)
    return rows, v1.foldl(v1.maximum, x), v1.foldr(lambda total, row: total * row + 1, x)


@graph(floats(2, 3), form="frozen")
def growing_loop(v1, x):
    def step(i, rows, array):
        return i + 1, v1.concat([rows, x * v1.cast(i, v1.float32)], 0), array.write(i, rows)

    start = [0, v1.zeros([0, 3]), v1.TensorArray(v1.float32, 0, dynamic_size=True, infer_shape=False)]
    shapes = [v1.TensorShape([]), v1.TensorShape([None, 3]), v1.TensorShape(None)]
    _, rows, array = v1.while_loop(lambda i, *_: i < 4, step, start, shapes)
    return rows, array.concat(), array.size()


@graph(floats(4), np.int32(2), form="frozen")
def case(v1, x, k):
    pairs = [(v1.equal(k, at), functools.partial(v1.multiply, x, at + 2.0)) for at in range(4)]
    return v1.case(pairs, lambda: -x, exclusive=True), v1.switch_case(k, [lambda: x, lambda: x + 1, lambda: x * x])


def _batch_norm(v1, x, training):
    from tf_keras.src.legacy_tf_layers.normalization import batch_normalization

    y = v1.nn.conv2d(x, weights(v1, "filter", 3, 3, 2, 4), 1, "SAME")
    y = batch_normalization(v1.nn.relu(batch_normalization(y, training=training)), training=training, fused=False)
    with v1.control_dependencies(v1.get_collection(v1.GraphKeys.UPDATE_OPS)):
        return v1.identity(y), [v1.identity(v) for v in v1.global_variables() if "moving" in v.name]


@graph(floats(2, 5, 5, 2), np.bool_(True), form="meta", calls=2, quick=True)
def batch_norm_training(v1, x, training):
    return _batch_norm(v1, x, training)


@graph(floats(2, 5, 5, 2), np.bool_(False))
def batch_norm_inference(v1, x, training):
    return _batch_norm(v1, x, training)


@graph(floats(2, 5, 5, 2))
def batch_norm_learning_phase(v1, x):
    return _batch_norm(v1, x, v1.placeholder_with_default(False, (), "keras_learning_phase"))


@graph(floats(6, 3), np.bool_(True), form="meta", calls=3)
def moving_average_under_cond(v1, x, training):
    average = v1.get_variable("average", initializer=v1.zeros(3), trainable=False)

    def update():
        with v1.control_dependencies([v1.assign_sub(average, 0.1 * (average - v1.reduce_mean(x, 0)))]):
            return v1.identity(x)

    with v1.control_dependencies([v1.cond(training, update, lambda: x - average)]):
        return x - average.read_value()


@graph(floats(3), calls=3, quick=True)
def variables_assigned_in_a_loop(v1, x):
    total, count = v1.get_variable("total", initializer=v1.zeros(3)), v1.get_variable("count", initializer=0)

    def step(i):
        with v1.control_dependencies([v1.scatter_add(total, [i], [x[i]]), v1.assign_add(count, 1)]):
            return i + 1

    with v1.control_dependencies([v1.while_loop(lambda i: i < 3, step, [0], parallel_iterations=1)]):
        return total.read_value(), count.read_value()


@graph(integers(10, 2, 3))
def partitioned_embedding(v1, ids):
    table = v1.get_variable("table", (10, 4), partitioner=v1.fixed_size_partitioner(3))
    return v1.nn.embedding_lookup(table, ids), v1.nn.embedding_lookup(table, ids, "div")


@graph(strings(["b", "z", "a"]), form="meta")
def table_in_a_meta_graph(v1, words):
    table = v1.lookup.StaticHashTable(v1.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
    return table.lookup(words)


@graph(floats(5), floats(5, seed=1), form="meta", calls=2)
def streaming_metric(v1, x, y):
    return v1.metrics.mean_squared_error(x, y)[1]


@graph(floats(2, 3), form="frozen")
def defun(v1, x):
    from tensorflow.python.framework.function import Defun

    @Defun(v1.float32)
    def largest(y):
        return tuple(v1.nn.top_k(y, 2))

    return largest(x), largest(-x)


@graph(floats(4, 3), form="meta", calls=3)
def training_step(v1, x):
    loss = v1.reduce_mean(v1.square(v1.tanh(x @ weights(v1, "w", 3, 2)) - 1))
    with v1.control_dependencies([loss]):
        step = v1.train.AdamOptimizer(0.1).minimize(loss)
    with v1.control_dependencies([step]):
        return v1.identity(loss)


@graph(integers(255, 2, 12, 9, 3).astype(np.uint8), form="frozen", quick=True)
def object_detector(v1, images):
    """As the object detection API builds one: a loop to resize, and another to suppress and pad for each image."""

    def resize(image):
        tall = v1.shape(image)[0] > v1.shape(image)[1]
        return v1.image.resize(image, v1.cond(tall, lambda: v1.constant([8, 6]), lambda: v1.constant([6, 8])))

    def padded(x):
        short = 6 - v1.shape(x)[0]
        zeros = v1.zeros(v1.concat([[v1.maximum(short, 0)], v1.shape(x)[1:]], 0))
        return v1.cond(short < 0, lambda: v1.gather(x, v1.range(6)), lambda: v1.concat([x, zeros], 0))

    def suppress(arguments):
        boxes, scores = arguments
        found = []
        for column in v1.unstack(scores, axis=1):
            with v1.control_dependencies([v1.assert_equal(v1.size(column), v1.shape(boxes)[0])]):
                likely = v1.reshape(v1.where(column > 0.4), [-1])
            chosen = v1.gather(
                likely, v1.image.non_max_suppression(v1.gather(boxes, likely), v1.gather(column, likely), 4)
            )
            found.append((v1.gather(boxes, chosen), v1.gather(column, chosen)))
        boxes, scores = (v1.concat(parts, 0) for parts in zip(*found, strict=True))
        scores, order = v1.nn.top_k(scores, v1.size(scores))
        return padded(v1.gather(boxes, order)), padded(scores), v1.size(scores)

    resized = v1.map_fn(resize, v1.cast(images, v1.float32) / 127.5 - 1, back_prop=False)
    features = v1.nn.conv2d(resized, weights(v1, "filter", 3, 3, 3, 6) * 0.2, 2, "SAME")
    corners, sizes, scores = v1.split(v1.sigmoid(v1.reshape(features, [v1.shape(images)[0], -1, 6])), 3, -1)
    boxes = v1.concat([corners, corners + sizes], -1)
    boxes, scores, counts = v1.map_fn(
        suppress, (boxes, v1.reshape(scores, [2, -1, 2])), (v1.float32, v1.float32, v1.int32)
    )
    return boxes, scores, counts, v1.image.crop_and_resize(resized, boxes[0], v1.zeros(6, v1.int32), [2, 2])


@graph(integers(7, 2), form="meta")
def greedy_decoder(v1, tokens):
    """A loop that ends on its data, as in translation and in sampling from a language model."""
    table, cell = weights(v1, "table", 7, 4), cells().GRUCell(7)

    def step(at, tokens, state, done, array):
        logits, state = cell(v1.nn.embedding_lookup(table, tokens), state)
        tokens = v1.where(done, tokens, v1.argmax(logits, 1, output_type=v1.int32))
        return [at + 1, tokens, state, done | v1.equal(tokens, 3), array.write(at, tokens)]

    start = [0, tokens, cell.zero_state(v1.size(tokens), v1.float32), tokens < 0]
    start.append(v1.TensorArray(v1.int32, 0, dynamic_size=True))
    results = v1.while_loop(lambda *values: ~v1.reduce_all(values[3]), step, start, maximum_iterations=9)
    return results[2], results[4].stack()


@graph(SEQUENCES, LENGTHS, form="meta")
def rnn_beside_its_training_ops(v1, x, lengths):
    """Backward loops, slots and summaries add to the forward loop, and none of them is to be loaded."""
    outputs, _ = v1.nn.dynamic_rnn(cells().GRUCell(5), x, lengths, dtype=v1.float32)
    v1.train.AdamOptimizer().minimize(v1.reduce_sum(outputs), v1.train.get_or_create_global_step())
    with v1.control_dependencies([v1.summary.histogram("outputs", outputs)]):
        return v1.identity(outputs)


@graph(floats(2, 3), np.bool_(False), form="meta")
def queue_in_the_training_branch(v1, x, training):
    queue = v1.FIFOQueue(4, v1.float32, [(3,)])
    v1.train.add_queue_runner(v1.train.QueueRunner(queue, [queue.enqueue(v1.random.normal([3]))]))
    return v1.cond(training, lambda: queue.dequeue_many(2), lambda: x) @ weights(v1, "w", 3, 2)


@graph(floats(3, 2), form="meta")
def gradients_in_the_graph(v1, x):
    y = v1.cond(x[0, 0] > 0, lambda: v1.tanh(x @ weights(v1, "w", 2, 2)), lambda: x * x)
    return v1.gradients(v1.cond(x[1, 0] > 0, lambda: y * y, lambda: v1.sin(y)), x)
