"""Models written in `keras.ops` and in TensorFlow's own functions, which lower to many kinds of op."""

import numpy as np

from tests.runtime.exports.harness import exported
from tests.runtime.exports.saving import floats, integers, save_function, save_keras

X, IDS = floats(3, 4, 4), integers(4, 3, 4)


def keras_ops(function):
    """Export a layer whose `call` is `function(keras.ops, x, ids)`."""

    def build(folder):
        import keras

        class Custom(keras.Model):
            def call(self, inputs):
                return {f"y{at}": y for at, y in enumerate(keras.tree.flatten(function(keras.ops, *inputs)))}

        return save_keras(folder, Custom(), X, IDS)

    return exported(function.__name__)(build)


def tf_functions(function):
    """Export `function(tf, x, ids)`."""

    def build(folder):
        import tensorflow as tf

        return save_function(folder, lambda x, ids: function(tf, x, ids), X, IDS, calls=2)

    return exported(function.__name__)(build)


def each(module, names, *args, **options):
    return [getattr(module, name)(*args, **options) for name in names.split()]


@keras_ops
def elementwise(k, x, ids):
    unary = "abs arcsinh arctan ceil cos cosh erf exp exp2 expm1 floor isfinite isinf isnan negative reciprocal round"
    unary += " sign signbit sin sinh square tan trunc nan_to_num cbrt deg2rad"
    binary = "arctan2 divide_no_nan floor_divide logaddexp maximum mod isclose heaviside logical_xor"
    bits = "bitwise_and bitwise_or bitwise_xor left_shift right_shift mod power"
    return [
        each(k, unary, x),
        each(k, "log log10 log1p log2 rsqrt sqrt", k.abs(x)),
        each(k, binary, x, x[:, ::-1]),
        each(k, bits, ids, ids + 1),
        k.clip(x, -1, 0.5),
        k.round(x, 1),
        k.erfinv(k.tanh(x) / 2),
    ]


@keras_ops
def statistics(k, x, ids):
    return [
        each(k, "all any argmax argmin argsort cumprod cumsum count_nonzero logsumexp max mean min prod", x, axis=1),
        each(k, "median sort std var diff flip", x, axis=-1),
        k.quantile(x, [0.2, 0.7], axis=1),
        k.average(x, 1, k.abs(x)),
        k.moments(x, [1]),
        k.top_k(x, 2),
        k.in_top_k(ids[:, 0], x[:, 0], 2),
        k.bincount(ids, minlength=5),
        k.digitize(x, np.array([-1.0, 0, 1], "float32")),
        k.searchsorted(k.sort(x[0, 0]), x[1, 0]),
        k.histogram(k.ravel(x), 4, (-1, 1)),
        k.segment_sum(x, ids[:, 0], 4),
        k.segment_max(x, ids[:, 0], 4),
    ]


@keras_ops
def indexing(k, x, ids):
    return [
        k.take(x, ids, axis=1),
        k.take_along_axis(x, ids[..., None], axis=2),
        each(k, "tril triu ravel nonzero", x),
        k.diagonal(x, 1, 1, 2),
        k.trace(x, 0, 1, 2),
        k.diag(x[0, 0], 1),
        k.roll(x, 2, 1),
        k.repeat(x, 2, 1),
        k.tile(x, [2, 1]),
        k.rot90(x, axes=(1, 2)),
        k.moveaxis(x, 0, -1),
        [k.pad(x, [(0, 0), (1, 2), (2, 0)], mode) for mode in ("constant", "reflect", "symmetric")],
        k.split(x, [1, 3], 1),
        k.meshgrid(x[0, 0], x[1, 1, :2]),
        k.one_hot(ids, 5),
        k.multi_hot(ids, 5),
        k.scatter(ids[:, :2], x[:, 0, 0], (4, 4)),
        k.scatter_update(x, [[0, 1], [2, 3]], x[0, :2]),
        k.slice_update(x, [0, 1, 1], x[:1, :2, :2]),
        k.select([x > 1, x < 0], [x, -x], 7.0),
        k.linspace(x[0, 0], x[0, 1], 5),
        k.unravel_index(ids[0], (2, 2)),
    ]


@keras_ops
def matrices(k, x, ids):
    gram = x @ k.swapaxes(x, 1, 2) + k.eye(4)
    return [
        each(k, "cholesky det inv slogdet logdet", gram),
        k.solve(gram, x),
        k.solve_triangular(k.cholesky(gram), x, lower=True),
        k.qr(x),
        k.svd(x, compute_uv=False),
        k.eigh(gram)[0],
        k.lu_factor(gram[0]),
        k.lstsq(gram[0], x[0]),
        [k.norm(x, order, (1, 2)) for order in ("fro", "nuc", 1, 2)],
        k.einsum("bij,bjk,bkl->bil", x, x, x),
        k.tensordot(x, x[0], 1),
        k.outer(x[0, 0], x[1, 1]),
        k.cross(x[..., :3], x[..., 1:]),
        k.dot_product_attention(x[:, :, None], x[:, :, None], x[:, :, None], is_causal=True),
    ]


@keras_ops
def spectra(k, x, ids):
    signal = k.reshape(x, (-1, 16))
    return [
        each(k, "fft fft2 ifft2 irfft", (x, x[:, ::-1])),
        k.rfft(x, 7),
        k.stft(signal, 6, 2, 8),
        k.istft(k.stft(signal, 6, 2, 8), 6, 2, 8),
        k.extract_sequences(signal, 5, 3),
        k.correlate(signal[0], signal[1, :5]),
    ]


@keras_ops
def loops(k, x, ids):
    return [
        k.cond(k.sum(x) > 0, lambda: x + 1, lambda: x * 2),
        k.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, k.tanh(y @ x)), (0, x)),
        k.fori_loop(0, 3, lambda i, y: y * 0.5 + x, x),
        k.switch(ids[0, 0], [k.sin, k.cos, k.exp, k.abs], x),
        k.vectorized_map(lambda row: row @ row, x),
        k.map(k.cumsum, x),
        k.scan(lambda total, row: (total + row, total * row), x[0, 0], x[0]),
        k.associative_scan(k.add, x[0]),
    ]


@keras_ops
def losses(k, x, ids):
    return [
        k.sparse_categorical_crossentropy(ids, x, from_logits=True),
        k.categorical_crossentropy(k.one_hot(ids, 4), k.softmax(x)),
        k.binary_crossentropy(k.cast(x > 0, "float32"), k.sigmoid(x[:, ::-1])),
        k.normalize(x, order=1),
        k.psnr(x, x[:, ::-1], 2.0),
    ]


@exported()
def dropout_at_inference(folder):
    """Keras keeps its seeds in variables, so each call has a mask of its own."""
    import keras

    class Noisy(keras.Model):
        def __init__(self):
            super().__init__()
            self.dropout, self.noise = keras.layers.Dropout(0.4, seed=1), keras.layers.GaussianNoise(0.5, seed=2)

        def call(self, x):
            return self.noise(self.dropout(x, training=True), training=True)

    return save_keras(folder, Noisy(), X, calls=3)


@tf_functions
def seeded_sampling(tf, x, ids):
    shape = tf.shape(x)
    return [
        each(tf.random, "uniform normal truncated_normal", shape, seed=3),
        tf.random.uniform(shape, 0, 10, tf.int64, seed=4),
        tf.random.shuffle(ids[0], seed=5),
        tf.random.categorical(x[0], 3, seed=6),
        tf.nn.dropout(x, 0.3, seed=7),
        tf.random.stateless_normal(shape, tf.random.fold_in(ids[0, :2], 9)),
    ]


@tf_functions
def audio_features(tf, x, ids):
    signal = tf.reshape(tf.tile(x, [1, 4, 1]), [-1, 64])
    spectrum = tf.signal.stft(signal, 16, 4, pad_end=True)
    mel = tf.abs(spectrum) @ tf.signal.linear_to_mel_weight_matrix(4, 9, 8000, 100.0, 3800.0)
    return [
        tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 1e-3)),
        tf.signal.inverse_stft(spectrum, 16, 4),
        [tf.signal.dct(signal, kind) for kind in (1, 2, 3, 4)],
        tf.signal.mdct(signal, 16),
        tf.signal.fftshift(x),
        tf.signal.kaiser_window(tf.shape(x)[0] + 4),
    ]


@tf_functions
def linear_algebra(tf, x, ids):
    gram = tf.matmul(x, x, transpose_b=True) + tf.eye(4)
    return [
        each(tf.linalg, "expm pinv logdet matrix_rank trace sqrtm", gram / 4),
        tf.linalg.lstsq(x[..., :3], x),
        tf.linalg.lu_solve(*tf.linalg.lu(gram), x),
        tf.linalg.tridiagonal_solve(gram, x, "matrix"),
        tf.linalg.tridiagonal_matmul(gram, x, "matrix"),
        tf.linalg.normalize(x, axis=1),
        tf.linalg.LinearOperatorKronecker([tf.linalg.LinearOperatorLowerTriangular(gram)] * 2).to_dense(),
    ]


@tf_functions
def selections(tf, x, ids):
    flat = tf.reshape(ids, [-1])
    with tf.control_dependencies([tf.debugging.assert_non_negative(ids), tf.debugging.assert_rank(x, 3)]):
        x = tf.debugging.check_numerics(x, "x")
    return [
        tf.boolean_mask(x, ids > 1),
        tf.unique_with_counts(flat),
        tf.repeat(x, ids[:, 0], 0),
        tf.gather(x, ids, batch_dims=1),
        tf.gather_nd(x, ids[..., None], batch_dims=1),
        tf.sequence_mask(ids),
        tf.math.confusion_matrix(flat, flat[::-1]),
        tf.math.unsorted_segment_sqrt_n(x, ids, 5),
        tf.dynamic_partition(x, ids, 4),
        tf.sort(ids, 0),
        tf.histogram_fixed_width(x, [-2.0, 2], 6),
        tf.math.cumulative_logsumexp(x, 1),
        tf.saturate_cast(x * 200, tf.uint8),
        tf.clip_by_norm(x, 1.0, [1]),
        tf.math.is_non_decreasing(flat),
        tf.math.lbeta(tf.abs(x)),
        tf.math.polyval([x, 2.0, x], x),
    ]


@tf_functions
def exported_gradients(tf, x, ids):
    """A training graph holds the ops that TensorFlow's gradients are made of."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.concat([tf.tanh(x), tf.sigmoid(x), tf.math.rsqrt(x * x + 1), tf.math.reciprocal(tf.sqrt(x * x + 1))], 0)
        y = tf.pad(tf.tile(y, [1, 2, 1]), [[0, 0], [1, 1], [0, 0]], "REFLECT")[1:, ::2]
        y = tf.einsum("aij,bjk->aik", tf.gather(y, ids[0], axis=2), tf.cumsum(x, 1))
        loss = tf.reduce_mean(tf.reduce_prod(tf.tanh(y), 1)) + tf.reduce_max(y) + tf.reduce_sum(tf.math.top_k(y, 2)[0])
    return tape.gradient(loss, x)
