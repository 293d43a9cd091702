"""Has TensorFlow write fixtures/, for the tests that run without it: python -m tests.checkpoint.make_fixtures"""

import shutil

import numpy as np
import tensorflow as tf
import tf_keras

from tests.checkpoint.samples import DTYPES, FIXTURES, MATRIX, V1_DTYPES, sample, tf_sample


def save_v2(name, entries):
    names, slices, tensors = zip(*entries, strict=True)
    tf.raw_ops.SaveV2(prefix=str(FIXTURES / name), tensor_names=names, shape_and_slices=slices, tensors=list(tensors))


def save_v1(name, entries):
    names, slices, tensors = zip(*entries, strict=True)
    tf.raw_ops.SaveSlices(
        filename=str(FIXTURES / name), tensor_names=names, shapes_and_slices=slices, data=list(tensors)
    )


def main():
    shutil.rmtree(FIXTURES, ignore_errors=True)
    FIXTURES.mkdir()
    odd = [("scalar", "", np.float32(2.5)), ("empty", "", np.zeros((0, 3), np.float32))]
    save_v2("dtypes", [*((name, "", tf_sample(tf, name)) for name in DTYPES), *odd])
    save_v1("v1-dtypes.ckpt", [*((name, "", tf_sample(tf, name)) for name in V1_DTYPES), *odd])

    top, bottom = ("rows", "6 10 0,2:-", MATRIX[:2]), ("rows", "6 10 2,4:-", MATRIX[2:])
    grid = [("grid", f"6 10 {r},3:{c},5", MATRIX[r : r + 3, c : c + 5]) for r in (0, 3) for c in (0, 5)]
    strings = [("strings", f"2 3 -:{c},{n}", sample("string")[:, c : c + n]) for c, n in ((0, 1), (1, 2))]
    save_v2("sliced", [top, bottom, *grid, *strings])
    overlap = [("overlap", "6 10 0,3:-", MATRIX[:3]), ("overlap", "6 10 2,3:-", MATRIX[2:5])]
    save_v2("badly-sliced", [("gap", "6 10 0,2:-", MATRIX[:2]), *overlap, ("whole", "", MATRIX)])
    save_v1("v1-sharded-00000-of-00002", [top, ("first", "", np.int64(1))])
    save_v1("v1-sharded-00001-of-00002", [bottom, ("second", "", np.int64(2))])

    # Legacy slots, a Keras 2 model, two variables of one name, a hash table and an iterator.
    tf_keras.utils.set_random_seed(0)
    model = tf_keras.Sequential([tf_keras.Input((3,)), tf_keras.layers.Dense(2, name="encoder")])
    trainer = tf_keras.optimizers.legacy.Adam()
    trainer.apply_gradients((tf.ones_like(variable), variable) for variable in model.trainable_variables)
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    table.insert(["a"], tf.constant([1], tf.int64))
    twins = {"left": tf.Variable(1.0, name="twin"), "a/b.c": tf.Variable(2.0, name="twin")}
    iterator = iter(tf.data.Dataset.range(5))
    next(iterator)
    objects = tf.train.Checkpoint(model=model, trainer=trainer, table=table, twins=twins, iterator=iterator)
    objects.write(str(FIXTURES / "objects"))


if __name__ == "__main__":
    main()
