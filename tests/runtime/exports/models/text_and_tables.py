"""Text embeddings, recommenders, tables, and sparse and ragged tensors."""

import numpy as np

from tests.runtime.exports.harness import Export, exported
from tests.runtime.exports.models.feature_columns import RECORDS, SEQUENCES
from tests.runtime.exports.saving import floats, run_saved_model, save_function, save_tf1, strings, tf1_graph

SENTENCES = strings(["The cat sat; the dog did not.", "", "Ünïcode 漢字 and 😀", "cat"])
VOCABULARY = ["the", "cat", "dog", "<S>", "</S>", "the cat"]


def function(*inputs, quick=False, calls=1):
    """Register `make(tf, folder)`, which gives a function of the inputs and what that needs tracked."""

    def register(make):
        @exported(make.__name__, quick=quick)
        def build(folder):
            import tensorflow as tf

            serve, tracked = make(tf, folder)
            return save_function(folder, serve, *inputs, tracked=tracked, calls=calls)

    return register


def vocabulary_table(tf, folder):
    (folder / "tokens.txt").write_text("\n".join(VOCABULARY))
    lines = tf.lookup.TextFileInitializer(str(folder / "tokens.txt"), tf.string, -2, tf.int64, -1)
    return tf.lookup.StaticVocabularyTable(lines, num_oov_buckets=4)


@function(SENTENCES)
def bag_of_embeddings(tf, folder):
    """In the manner of TF Hub's NNLM."""
    table, embeddings = vocabulary_table(tf, folder), tf.Variable(floats(10, 4))

    def serve(sentences):
        tokens = tf.strings.split(tf.strings.regex_replace(sentences, r"\pP", ""), " ").to_sparse()
        tokens, _ = tf.sparse.fill_empty_rows(tokens, "")
        return tf.nn.safe_embedding_lookup_sparse(embeddings, table.lookup(tokens), combiner="sqrtn")

    return serve, [table, embeddings]


@exported()
def sentence_encoder(folder):
    """In the manner of the first Universal Sentence Encoder: words and bigrams in a partitioned table."""
    import tensorflow as tf

    v1 = tf.compat.v1

    def graph(sentences):
        text = v1.regex_replace(v1.regex_replace(sentences, r"(\pP)", r" \1 "), r"\s+", " ")
        tokens = v1.string_split(v1.string_join(["<S>", v1.strings.lower(text), "</S>"], " "))
        tokens = v1.sparse_retain(tokens, tokens.indices[:, 1] < 8)
        words = v1.sparse_tensor_to_dense(tokens, "")
        bigrams = v1.reduce_join(v1.stack([words[:, :-1], words[:, 1:]]), 0, separator=" ")
        table = vocabulary_table(tf, folder)
        embeddings = v1.get_variable("embeddings", [10, 4], partitioner=v1.fixed_size_partitioner(3))
        pairs = v1.nn.embedding_lookup(embeddings, table.lookup(v1.substr(bigrams, 0, 7)))
        bag = v1.nn.embedding_lookup_sparse(embeddings, table.lookup(tokens), None, combiner="sqrtn")
        return v1.nn.l2_normalize(bag + v1.reduce_sum(pairs, 1), 1)

    return save_tf1(folder, graph, SENTENCES)


@function(SENTENCES)
def character_model(tf, folder):
    def serve(sentences):
        codes, starts = tf.strings.unicode_decode_with_offsets(sentences, "UTF-8")
        scripts = tf.strings.unicode_script(codes)
        latin = tf.strings.unicode_encode(tf.ragged.boolean_mask(codes, scripts == 25), "UTF-8")
        words = tf.strings.split(sentences)
        letters = tf.strings.unicode_split(words, "UTF-8")[:, :, :3]
        trigrams = tf.strings.ngrams(tf.strings.bytes_split(words), 3, "", pad_values=("<", ">"))
        hashed = tf.strings.to_hash_bucket_fast(trigrams, 50).to_tensor(-1)
        return starts, latin, tf.strings.reduce_join(letters, -1, separator="."), hashed

    return serve, None


@function(strings(["ann", "bob", "eve"]))
def retrieval(tf, folder):
    """In the manner of TensorFlow Recommenders: the best candidates for each user, less those already seen."""
    users = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["ann", "bob"], [1, 2]), 0)
    queries, candidates = tf.Variable(floats(3, 4)), tf.Variable(floats(7, 4))
    titles = tf.Variable([f"title {at}" for at in range(7)])
    seen = tf.ragged.constant([[], [0, 5, 6], [1, 2]])

    def serve(names):
        ids = users.lookup(names)
        scores, best = tf.math.top_k(tf.matmul(tf.gather(queries, ids), candidates, transpose_b=True), 4)
        fresh = tf.sets.difference(best, tf.gather(seen, ids).to_sparse())
        return scores, tf.gather(titles, best), fresh, tf.sets.size(fresh)

    return serve, [users, queries, candidates, titles]


@function(strings(["a", "b", "z", "a"]), calls=3, quick=True)
def restored_tables(tf, folder):
    mutable, dense = tf.lookup.experimental.MutableHashTable, tf.lookup.experimental.DenseHashTable
    tables = [
        mutable(tf.string, tf.int64, -1),
        mutable(tf.string, tf.float32, [0.0, 1.0]),
        dense(tf.string, tf.int64, -1, "<empty>", "<deleted>", 8),
        dense(tf.string, tf.float32, [0.0, 1.0], "<empty>", "<deleted>"),
    ]
    for table in tables:
        keys = tf.constant(["a", "b", "c"])
        table.insert(keys, floats(3, 2) if table.value_dtype == tf.float32 else np.int64([5, 6, 7]))
        table.remove(keys[1:2])

    def serve(keys):
        found = [table.lookup(keys) for table in tables]
        for table, values in zip(tables, found, strict=True):
            table.insert(keys[1:], values[1:] + 1)
        return found, [table.size() for table in tables]

    return serve, tables


@function(strings(["a", "z"]), calls=2, quick=True)
def anonymous_tables(tf, folder):
    options = {"default_value": 0, "experimental_is_anonymous": True}
    static = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [3]), **options)
    counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, **options)
    counts.insert(["z"], [4])

    def serve(keys):
        counts.insert(keys, counts.lookup(keys) + 1)
        return static.lookup(keys), counts.lookup(keys)

    return serve, [static, counts]


@function(RECORDS, SEQUENCES)
def every_kind_of_feature(tf, folder):
    io = tf.io
    features = {
        "age": io.FixedLenFeature([], tf.float32),
        "job": io.VarLenFeature(tf.string),
        "place": io.FixedLenSequenceFeature([], tf.float32, allow_missing=True),
        "tags": io.RaggedFeature(tf.string, row_splits_dtype=tf.int64),
        "pairs": io.RaggedFeature(tf.int64, "item", [io.RaggedFeature.UniformRowLength(1)]),
    }
    steps = {"tags": io.RaggedFeature(tf.string), "score": io.FixedLenSequenceFeature([], tf.float32)}

    def serve(records, sequences):
        return [
            io.parse_example(records, features),
            io.parse_single_example(records[0], features),
            io.parse_single_example(records[0], {"weighted": io.SparseFeature("zip", "age", tf.float32, 10)}),
            tf.map_fn(lambda x: io.parse_single_example(x, features)["age"], records, fn_output_signature=tf.float32),
            io.parse_sequence_example(sequences, {"age": features["age"]}, steps),
            io.parse_single_sequence_example(sequences[0], {"age": io.RaggedFeature(tf.float32)}, steps),
        ]

    return serve, None


@function(strings(['1,2.5,"a b"', ",-1e3,c"]))
def csv_lines(tf, folder):
    def serve(lines):
        count, price, words = tf.io.decode_csv(lines, [[0], [0.0], [""]])
        text = tf.strings.join([tf.strings.as_string(price, 2), tf.io.encode_base64(words)], "/")
        return (
            count,
            text,
            tf.strings.format("{} of {}", (count, words)),
            tf.io.decode_raw(words, tf.uint8, fixed_length=4),
        )

    return serve, None


@function(floats(6, 2), np.int64([2, 0, 3, 1]))
def ragged_arithmetic(tf, folder):
    def serve(values, lengths):
        x = tf.RaggedTensor.from_row_lengths(values, lengths)
        return [
            [reduce(x, 1) for reduce in (tf.reduce_sum, tf.reduce_max, tf.math.reduce_prod)],
            tf.concat([x, x[::-1] * 2], 1),
            tf.stack([x, x[:, -2:]], 1),
            tf.tile(x, [1, 2, 1]),
            x + tf.reduce_sum(x, 1, keepdims=True),
            tf.where(x > 0, x, -x).to_tensor(shape=[None, 2, 2]),
            tf.ragged.cross_hashed([tf.ragged.range(lengths), lengths[:, None]], 9),
            tf.RaggedTensor.from_tensor(x.to_tensor(), padding=[0.0, 0.0]),
        ]

    return serve, None


@function(floats(6, 2), np.int64([2, 0, 3, 1]))
def ragged_and_sparse_loops(tf, folder):
    def serve(values, lengths):
        x = tf.RaggedTensor.from_row_lengths(values, lengths)
        spec = tf.RaggedTensorSpec([None, 2], tf.float32, 0)
        with tf.GradientTape() as tape:
            tape.watch(values)
            rows = tf.map_fn(lambda row: tf.cumsum(row * row), x, fn_output_signature=spec)
        sums = tf.map_fn(tf.reduce_sum, x, fn_output_signature=tf.float32)
        ranges = tf.map_fn(tf.range, lengths, fn_output_signature=tf.RaggedTensorSpec([None], tf.int64, 0))
        doubled = tf.map_fn(lambda row: row * 2.0, x.to_sparse())
        return rows, tape.gradient(rows.values, values), sums, ranges, doubled

    return serve, None


@function(floats(4, 5).clip(0))
def sparse_arithmetic(tf, folder):
    def serve(dense):
        x = tf.sparse.from_dense(dense)
        y = tf.sparse.from_dense(dense[::-1])
        return [
            tf.sparse.add(x, y),
            tf.sparse.maximum(x, y),
            tf.sparse.softmax(x * dense[0]),
            tf.sparse.reduce_sum(tf.sparse.transpose(x), 1),
            tf.sparse.sparse_dense_matmul(x, dense, adjoint_b=True),
            tf.sparse.split(tf.sparse.concat(1, [x, y]), 3, 1),
            tf.sparse.to_dense(tf.sparse.reshape(tf.sparse.expand_dims(x, 1), [-1, 2])),
            tf.sparse.bincount(tf.cast(x * 3.0, tf.int32), axis=-1),
        ]

    return serve, None


@exported()
def composite_signature(folder):
    """TensorFlow 2 flattens sparse and ragged inputs to a key for each component."""
    import tensorflow as tf

    root = tf.Module()
    specs = [tf.SparseTensorSpec([None, 3]), tf.RaggedTensorSpec([None, None], tf.string)]
    root.serve = tf.function(lambda x, y: {"x": tf.sparse.to_dense(x), "y": y.to_tensor()}, input_signature=specs)
    tf.saved_model.save(root, str(folder / "model"), root.serve)
    sparse = {"x": np.int64([[0, 1], [1, 2]]), "x_1": floats(2), "x_2": np.int64([2, 3])}
    return run_saved_model(folder, sparse | {"y": strings(["a", "b"]), "y_1": np.int64([0, 0, 2])})


@exported()
def sparse_signature_tf1(folder):
    import tensorflow as tf

    v1 = tf.compat.v1
    parts = np.int64([[1, 2], [0, 1]]), floats(2), np.int64([2, 3])
    with tf1_graph(), v1.Session() as session:
        x = v1.sparse_placeholder(tf.float32)
        y = v1.sparse_reorder(x)
        v1.saved_model.simple_save(session, str(folder / "model"), {"x": x}, {"y": y})
        result = session.run(y, {x: parts})
    outputs = {f"y/{part}": value for part, value in result._asdict().items()}
    return Export("model", "serving_default", [({"x": parts}, outputs)])
