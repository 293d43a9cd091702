"""Feature columns behind a signature that parses examples, as estimators exported them."""

import functools

from tests.runtime.exports.harness import exported
from tests.runtime.exports.saving import save_function, save_tf1, strings
from tests.runtime.ops.cases.examples import example, sequence

RECORDS = strings(
    [
        example(
            age=[31.0], place=[0.5, -1.0], job=[b"cook"], tags=[b"a", b"b", b"a"], weights=[1.0, 2.0, 0.5], zip=[3]
        ),
        example(age=[67.0], job=[b"spy"], zip=[9, 1], item=[2**40]),
        example(age=[18.0], place=[2.0, 0.0], tags=[b"z"], weights=[3.0], item=[7, 8]),
    ]
)
SEQUENCES = strings(
    [
        sequence({"age": [31.0]}, tags=[[b"a", b"b"], [], [b"c"]], score=[[1.0], [2.0], [3.0]]),
        sequence({"age": [18.0]}, tags=[[b"z"]], score=[[0.5]]),
    ]
)


def categorical(fc, folder):
    import tensorflow as tf

    (folder / "jobs.txt").write_text("cook\nnurse\npilot\n")
    age = fc.bucketized_column(fc.numeric_column("age"), [20, 40, 60])
    tags = fc.categorical_column_with_vocabulary_list("tags", ["a", "b", "c"], num_oov_buckets=2)
    return [
        age,
        tags,
        fc.categorical_column_with_vocabulary_file("job", str(folder / "jobs.txt"), num_oov_buckets=1),
        fc.categorical_column_with_identity("zip", 5, default_value=0),
        fc.categorical_column_with_hash_bucket("item", 11, tf.int64),
        fc.weighted_categorical_column(tags, "weights"),
        fc.crossed_column([age, "job", tags], 13),
    ]


def numeric(fc):
    return [fc.numeric_column("place", [2], default_value=[9.0, 9.0], normalizer_fn=lambda x: x / 2 - 1)]


def embedded(fc, folder):
    combiners = ["mean", "sum", "sqrtn"] * 3
    columns = zip(categorical(fc, folder), combiners, strict=False)
    return [fc.embedding_column(column, 3, combiner, max_norm=0.9) for column, combiner in columns]


def indicators(fc, folder):
    return [fc.indicator_column(column) for column in categorical(fc, folder)] + numeric(fc)


def estimator(form="saved_model", quick=False):
    """Register `function(v1, parse, folder)`, where `parse(columns)` gives the features that they need."""

    def register(function):
        @exported(function.__name__, quick=quick)
        def build(folder):
            import tensorflow as tf

            v1 = tf.compat.v1

            def graph(records):
                def parse(columns):
                    return v1.io.parse_example(records, v1.feature_column.make_parse_example_spec(columns))

                outputs = function(v1, parse, folder)
                for variable in v1.trainable_variables():  # linear models start at zero
                    initial = v1.random.normal(variable.shape)
                    variable.initializer._update_input(1, initial)
                return outputs

            return save_tf1(folder, graph, RECORDS, form=form)

    return register


@estimator()
def linear(v1, parse, folder):
    columns = categorical(v1.feature_column, folder) + numeric(v1.feature_column)
    features = parse(columns)
    return [v1.feature_column.linear_model(features, columns, 2, combiner) for combiner in ("sum", "mean", "sqrtn")]


@estimator()
def indicator(v1, parse, folder):
    columns = indicators(v1.feature_column, folder)
    return v1.feature_column.input_layer(parse(columns), columns)


@estimator(quick=True)
def wide_and_deep_classifier(v1, parse, folder):
    wide, deep = categorical(v1.feature_column, folder), embedded(v1.feature_column, folder)
    features = parse(wide + deep)
    with v1.variable_scope("deep", partitioner=v1.fixed_size_partitioner(2)):
        hidden = v1.nn.relu(v1.feature_column.input_layer(features, deep))
        logits = hidden @ v1.get_variable("kernel", [hidden.shape[1], 3])
    logits += v1.feature_column.linear_model(features, wide, 3)
    labels = v1.lookup.StaticHashTable(v1.lookup.KeyValueTensorInitializer([0, 1, 2], ["x", "y", "z"], "int64"), "?")
    classes = v1.tile(v1.as_string(v1.range(3))[None], [v1.shape(logits)[0], 1])
    return v1.nn.softmax(logits), classes, labels.lookup(v1.argmax(logits, 1))


@estimator()
def shared_embeddings(v1, parse, folder):
    fc = v1.feature_column
    columns = fc.shared_embedding_columns(
        [fc.categorical_column_with_hash_bucket(key, 9) for key in ("job", "tags")], 4
    )
    return fc.input_layer(parse(columns), columns)


@exported()
def dense_features(folder):
    import tensorflow as tf
    import tf_keras

    columns = embedded(tf.feature_column, folder) + indicators(tf.feature_column, folder)
    columns = [x for x in columns if not x.name.startswith("job_")]  # TensorFlow 2 leaves its file out of the model
    layer, spec = tf_keras.layers.DenseFeatures(columns), tf.feature_column.make_parse_example_spec(columns)
    serve = functools.partial(tf.io.parse_example, features=spec)
    layer(serve(RECORDS))
    return save_function(folder, lambda records: layer(serve(records)), RECORDS, tracked=layer)


@exported()
def sequence_features(folder):
    import tensorflow as tf
    import tf_keras

    fc = tf.feature_column
    hashed = fc.sequence_categorical_column_with_hash_bucket("tags", 7)
    listed = fc.sequence_categorical_column_with_vocabulary_list("tags", ["a", "b"])
    columns = [fc.embedding_column(hashed, 2), fc.indicator_column(listed), fc.sequence_numeric_column("score")]
    layer, spec = tf_keras.experimental.SequenceFeatures(columns), fc.make_parse_example_spec(columns)

    def serve(records):
        context, steps, _ = tf.io.parse_sequence_example(records, {"age": tf.io.FixedLenFeature([], tf.float32)}, spec)
        return context, layer(steps)

    serve(SEQUENCES)
    return save_function(folder, serve, SEQUENCES, tracked=layer)
