"""Ways to save a model. Each loads it again with TensorFlow, and records the outputs for the inputs given."""

import contextlib
import io

import numpy as np

from tests.runtime.exports.harness import Export

_DEFAULT = "serving_default"


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def integers(high, *shape, seed=0):
    return np.random.default_rng(seed).integers(0, high, shape, np.int32)


def strings(values):
    return np.vectorize(lambda text: text if isinstance(text, bytes) else text.encode(), [object])(
        np.array(values, object)
    )


def save_function(folder, function, *inputs, tracked=None, calls=1, any_batch=True):
    """A TF2 SavedModel of `function(*inputs)`. `tracked` holds its variables, layers, tables and assets."""
    import tensorflow as tf

    root = tf.Module()
    root.tracked = tracked
    root.serve = tf.function(lambda *args: _named(function(*args)), input_signature=_specs(inputs, any_batch))
    tf.saved_model.save(root, str(folder / "model"), signatures={_DEFAULT: root.serve})
    return run_saved_model(folder, {f"input_{at}": x for at, x in enumerate(inputs)}, calls=calls)


def save_keras(folder, model, *inputs, calls=1, any_batch=True):
    """A model of Keras 3 through `export`, or of tf-keras through `save`. Several inputs are passed as one list."""
    import tensorflow as tf

    def packed(values):
        return list(values) if len(values) > 1 else values[0]

    if not model.built:
        model(packed([tf.constant(x) for x in inputs]))
    specs = _specs(inputs, any_batch)
    if any(base.__module__.startswith("tf_keras") for base in type(model).__mro__):
        serve = tf.function(lambda *args: _named(model(packed(args), training=False)), input_signature=specs)
        model.kept_states = [getattr(layer, "states", None) for layer in model.layers]  # layers do not track theirs
        model.save(str(folder / "model"), signatures=serve, save_traces=False)
    else:
        with contextlib.redirect_stdout(io.StringIO()):
            model.export(str(folder / "model"), input_signature=[packed(specs)], verbose=False)
    return run_saved_model(folder, {f"input_{at}": x for at, x in enumerate(inputs)}, calls=calls)


def run_saved_model(folder, inputs, signature=_DEFAULT, calls=1):
    """For a TF2 SavedModel that the builder has written to `folder / "model"` itself."""
    import tensorflow as tf

    loaded = tf.saved_model.load(str(folder / "model"))
    tensors = {key: tf.constant(value) for key, value in inputs.items()}
    function = loaded.signatures[signature]
    # Whether TensorFlow fuses float16 ops depends on the CPU, and a rounding more or less exceeds the tolerance.
    tf.config.optimizer.set_experimental_options({"remapping": all(y.dtype != tf.float16 for y in function.outputs)})
    results = [function(**tensors) for _ in range(calls)]
    tf.config.optimizer.set_experimental_options({"remapping": True})
    return Export("model", signature, [(inputs, {k: _array(y.numpy()) for k, y in ys.items()}) for ys in results])


def save_tf1(folder, function, *inputs, form="saved_model", calls=1):
    """The TF1 graph of `function(*placeholders)`, with Switch and Merge and with reference variables.

    `form` is "saved_model", "meta" or "frozen". Variables keep their initial values.
    """
    import tensorflow as tf

    v1 = tf.compat.v1
    with tf1_graph() as graph, v1.Session() as session:
        placeholders = [v1.placeholder(spec.dtype, spec.shape, spec.name) for spec in _specs(inputs, True)]
        outputs = {key: tf.identity(y, key) for key, y in _named(function(*placeholders)).items()}
        session.run([v1.global_variables_initializer(), v1.local_variables_initializer(), v1.tables_initializer()])
        if form == "saved_model":
            path, named = "model", {x.op.name: x for x in placeholders}
            v1.saved_model.simple_save(session, str(folder / path), named, outputs, v1.tables_initializer())
        elif form == "meta":
            path = "model.meta"
            v1.train.Saver(allow_empty=True).save(session, str(folder / "model"))
        else:
            path = "frozen.pb"
            frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), list(outputs))
            (folder / path).write_bytes(frozen.SerializeToString())
        feeds = {x.name: value for x, value in zip(placeholders, inputs, strict=True)}
        results = [session.run(outputs, feeds) for _ in range(calls)]
    suffix = "" if form == "saved_model" else ":0"
    fed = {f"input_{at}{suffix}": value for at, value in enumerate(inputs)}
    recorded = [(fed, {key + suffix: _array(y) for key, y in ys.items()}) for ys in results]
    return Export(path, _DEFAULT if form == "saved_model" else None, recorded)


@contextlib.contextmanager
def tf1_graph():
    """A new default graph, built as TensorFlow 1 built them."""
    import tensorflow as tf

    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph, v1.variable_scope("", use_resource=False):
            v1.set_random_seed(0)
            yield graph
    finally:
        v1.enable_control_flow_v2()


def _specs(inputs, any_batch):
    import tensorflow as tf

    shapes = [(None, *np.shape(x)[1:]) if any_batch and np.ndim(x) else np.shape(x) for x in inputs]
    return [tf.TensorSpec(shapes[at], tf.constant(x).dtype, f"input_{at}") for at, x in enumerate(inputs)]


def _named(outputs):
    import tensorflow as tf

    return {f"output_{at}": y for at, y in enumerate(tf.nest.flatten(outputs, expand_composites=True))}


def _array(value):
    return np.array(value, object) if isinstance(value, bytes) else np.asarray(value)
