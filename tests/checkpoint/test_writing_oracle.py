"""TensorFlow restores what tfio writes and edits."""

import importlib

import numpy as np
import pytest

import tfio
from tests.checkpoint.samples import DTYPES, FIXTURES, MATRIX, assert_same, flip_bit, shard_of, tf_sample
from tfio.checkpoint import BundleWriter

OPTIMIZERS = {
    "keras-3": ("keras", lambda k: k.optimizers.Adam()),
    "keras-3-scaled": ("keras", lambda k: k.optimizers.LossScaleOptimizer(k.optimizers.SGD(momentum=0.9))),
    "keras-2": ("tf_keras", lambda k: k.optimizers.RMSprop()),
    "keras-2-scaled": ("tf_keras", lambda k: k.mixed_precision.LossScaleOptimizer(k.optimizers.Adam())),
    "keras-2-legacy": ("tf_keras", lambda k: k.optimizers.legacy.Adam()),
    "keras-2-no-slots": ("tf_keras", lambda k: k.optimizers.legacy.SGD()),
}


def build(keras):
    return keras.Sequential([keras.Input((3,)), keras.layers.Dense(2), keras.layers.BatchNormalization()])


def assert_same_weights(model, expected):
    for actual, weight in zip(model.get_weights(), expected, strict=True):
        assert_same(actual, weight)


@pytest.fixture(scope="module", params=OPTIMIZERS)
def trained(tf, request, tmp_path_factory):
    """A checkpoint, its weights, and a function that makes an untrained model and optimizer like it."""
    module, make_optimizer = OPTIMIZERS[request.param]
    keras = importlib.import_module(module)

    def fresh(compiled=False):
        model, optimizer = build(keras), make_optimizer(keras)
        if compiled:
            model.compile(optimizer, "mse", run_eagerly=True)
            model.train_on_batch(np.random.rand(4, 3), np.ones((4, 2)))
        return model, optimizer

    model, optimizer = fresh(compiled=True)
    prefix = tf.train.Checkpoint(model=model, coach=optimizer).save(str(tmp_path_factory.mktemp("trained") / "model"))
    return prefix, model.get_weights(), fresh


def test_stripped_checkpoints_restore_completely(tf, trained, tmp_path):
    prefix, weights, fresh = trained
    tfio.convert(prefix, tmp_path / "model", strip_optimizer=True, shards=2, state_file=True)
    model, _ = fresh()
    tf.train.Checkpoint(model=model).restore(tf.train.latest_checkpoint(tmp_path)).assert_consumed()
    assert_same_weights(model, weights)
    assert len(tf.train.list_variables(str(tmp_path))) == len(weights) + 2  # with the counter and the graph


def test_renamed_objects_restore_under_their_new_names(tf, trained, tmp_path):
    prefix, weights, fresh = trained
    tfio.convert(prefix, tmp_path / "model", rename={"^model/": "outer/net/", r"\bcoach\b": "optimizer"})
    model, optimizer = fresh(compiled=True)
    checkpoint = tf.train.Checkpoint(outer=tf.train.Checkpoint(net=model), optimizer=optimizer)
    checkpoint.restore(str(tmp_path / "model")).assert_consumed()
    assert_same_weights(model, weights)


def test_readable_names_and_averages_restore_into_the_original(tf, trained, tmp_path):
    prefix, weights, fresh = trained
    tfio.convert(prefix, tmp_path / "readable", readable_names=True)
    tfio.average([tmp_path / "readable"] * 3, tmp_path / "mean")
    model, optimizer = fresh(compiled=True)
    tf.train.Checkpoint(model=model, coach=optimizer).restore(str(tmp_path / "mean")).assert_consumed()
    assert_same_weights(model, weights)


def test_what_is_excluded_is_left_alone_by_a_restore(tf, trained, tmp_path):
    prefix, weights, fresh = trained
    tfio.convert(prefix, tmp_path / "model", exclude=["*dense*/kernel"])
    model, optimizer = fresh(compiled=True)
    untouched = model.get_weights()[0]
    tf.train.Checkpoint(model=model, coach=optimizer).restore(str(tmp_path / "model")).expect_partial()
    assert_same_weights(model, [untouched, *weights[1:]])


@pytest.mark.parametrize("name", ["Adam", "Momentum", "RMSProp", "Adagrad", "Ftrl"])
def test_tf1_optimizers_are_stripped_and_averages_applied(tf, tmp_path, name):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        weight = v1.get_variable("layer/w", initializer=MATRIX)
        with v1.variable_scope("train"):
            optimizer = getattr(v1.train, f"{name}Optimizer")(*[0.1, 0.9][: 1 + (name == "Momentum")])
            train = optimizer.minimize(tf.reduce_sum(weight**2), v1.train.get_or_create_global_step())
        shadows = v1.train.ExponentialMovingAverage(0.5)
        update = shadows.apply([weight])
        for step in (v1.global_variables_initializer(), train, update):
            session.run(step)
        expected = session.run(shadows.average(weight))
        v1.train.Saver().save(session, str(tmp_path / "full"))
    tfio.convert(
        tmp_path / "full", tmp_path / "lean", strip_optimizer=True, moving_averages="apply", rename={"layer": "l"}
    )
    assert [name for name, _ in tf.train.list_variables(str(tmp_path / "lean"))] == ["l/w", "train/global_step"]
    with tf.Graph().as_default(), v1.Session() as session:
        weight = v1.get_variable("l/w", MATRIX.shape)
        v1.train.Saver().restore(session, str(tmp_path / "lean"))
        assert_same(session.run(weight), expected)


def test_tensors_of_every_dtype_and_many_blocks_are_saved_as_tensorflow_saves_them(tf, tmp_path):
    tensors = {name: tf_sample(tf, name) for name in DTYPES}
    tensors |= dict.fromkeys((f"{n * 7919 % 10007}/{'long/' * (n % 30)}w" for n in range(6000)), tf.constant([1.0]))
    names = list(tensors)
    tf.raw_ops.SaveV2(
        prefix=str(tmp_path / "tf"), tensor_names=names, shape_and_slices=[""] * len(names), tensors=[*tensors.values()]
    )
    tfio.save(tmp_path / "ours", tensors)
    assert (tmp_path / "ours.index").read_bytes() == (tmp_path / "tf.index").read_bytes()
    assert shard_of(tmp_path / "ours").read_bytes() == shard_of(tmp_path / "tf").read_bytes()


def test_slices_restore_whole_and_one_by_one(tf, tmp_path):
    with BundleWriter(tmp_path / "model", shards=2) as writer:
        for shard in range(2):
            writer.add_slice("w", MATRIX[:, 5 * shard :][:, :5], start=(0, 5 * shard), shape=(6, 10), shard=shard)
    assert_same(tf.train.load_variable(str(tmp_path / "model"), "w"), MATRIX)
    tfio.convert(tmp_path / "model", tmp_path / "half", dtype="float16")  # a type that TensorFlow cannot cut anew
    (half,) = tf.raw_ops.RestoreV2(
        prefix=str(tmp_path / "half"), tensor_names=["w"], shape_and_slices=["6 10 0,6:5,5"], dtypes=[tf.float16]
    )
    assert_same(half.numpy(), MATRIX[:, 5:].astype(np.float16))


def test_tables_and_iterators_survive_edits(tf, tmp_path):
    tfio.convert(FIXTURES / "objects", tmp_path / "model", include=["table", "iterator"], rename={"^table/": "words/"})
    table, iterator = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1), iter(tf.data.Dataset.range(5))
    tf.train.Checkpoint(words=table, iterator=iterator).read(str(tmp_path / "model")).assert_consumed()
    assert (table.lookup(tf.constant("a")), next(iterator)) == (1, 1)


def test_the_two_managers_take_turns(tf, tmp_path):
    layers = [tf.Variable(0.0), tf.Variable(0.0)]
    checkpoint = tf.train.Checkpoint(net=tf.train.Checkpoint(layers=layers))
    tf.train.CheckpointManager(checkpoint, tmp_path, max_to_keep=2).save()
    for step in (2, 3):
        values = {"net/layers/0": np.float32(step), "net/layers/1": np.float32(-step)}
        tfio.CheckpointManager(tmp_path, max_to_keep=2).save(values, object_graph=True)
    theirs = tf.train.CheckpointManager(checkpoint, tmp_path, max_to_keep=2)
    checkpoint.restore(theirs.latest_checkpoint).assert_consumed()
    assert [layer.numpy() for layer in layers] == [3, -3]
    theirs.save()
    assert sorted(file.stem for file in tmp_path.glob("*.index")) == ["ckpt-3", "ckpt-4"]


def test_a_salvage_without_its_graph_restores_by_the_paths_of_its_keys(tf, trained, tmp_path):
    prefix, weights, fresh = trained
    tfio.convert(prefix, tmp_path / "cut")
    flip_bit(shard_of(tmp_path / "cut"), -1)
    tfio.convert(tmp_path / "cut", tmp_path / "model", salvage=True)
    model, optimizer = fresh(compiled=True)
    checkpoint = tf.train.Checkpoint(model=model, coach=optimizer)
    checkpoint.restore(str(tmp_path / "model")).assert_consumed()
    assert_same_weights(model, weights)


def test_a_rebuilt_graph_restores_tables_and_iterators(tf, copies, tmp_path):
    flip_bit(shard_of(copies / "objects"), -1)
    tfio.convert(copies / "objects", tmp_path / "model", include=["table", "iterator"], salvage=True)
    table, iterator = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1), iter(tf.data.Dataset.range(5))
    tf.train.Checkpoint(table=table, iterator=iterator).read(str(tmp_path / "model")).assert_consumed()
    assert (table.lookup(tf.constant("a")), next(iterator)) == (1, 1)


@pytest.mark.parametrize("strip_optimizer", [False, True])
def test_a_model_is_renamed_although_all_its_keys_lie_under_the_optimizer(tf, tmp_path, strip_optimizer):
    keras = importlib.import_module("keras")
    trained, fresh = (keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)]) for _ in range(2))
    optimizer = keras.optimizers.Adam()
    optimizer.build(trained.weights)
    prefix = tf.train.Checkpoint(model=trained, optimizer=optimizer).write(str(tmp_path / "old"))
    assert not any(key.startswith("model/") for key in tfio.open(prefix))
    tfio.convert(prefix, tmp_path / "new", rename={"^model/": "net/"}, strip_optimizer=strip_optimizer)
    tf.train.Checkpoint(net=fresh).read(str(tmp_path / "new")).expect_partial().assert_existing_objects_matched()
    assert_same_weights(fresh, trained.get_weights())
