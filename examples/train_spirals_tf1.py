"""Trains the model in examples/spirals_tf1 as TensorFlow 1 scripts did: placeholders, a Saver, and no signature.

It needs TensorFlow. The result is committed, so that nothing else does.
"""

import shutil
from pathlib import Path

import tensorflow.compat.v1 as tf
from train_spirals import spirals

FOLDER = Path(__file__).parent / "spirals_tf1"


def dense(x: tf.Tensor, width: int, name: str) -> tf.Tensor:
    with tf.variable_scope(name):
        weights, biases = tf.get_variable("weights", [x.shape[1], width]), tf.get_variable("biases", [width])
        return tf.nn.bias_add(tf.matmul(x, weights), biases)


def main() -> None:
    tf.disable_v2_behavior()
    tf.set_random_seed(0)
    points = tf.placeholder(tf.float32, [None, 2], "points")
    arms = tf.placeholder(tf.int64, [None], "arms")
    keep_prob = tf.placeholder(tf.float32, [], "keep_prob")
    hidden = tf.nn.relu(dense(tf.nn.relu(dense(points, 32, "fc1")), 32, "fc2"))
    logits = dense(tf.nn.dropout(hidden, rate=1 - keep_prob), 3, "fc3")
    tf.nn.softmax(logits, name="probabilities")
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=arms, logits=logits), name="loss")
    tf.summary.scalar("training_loss", loss)
    train = tf.train.AdamOptimizer(0.01).minimize(loss)

    shutil.rmtree(FOLDER, ignore_errors=True)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for step in range(500):
            x, y = spirals(128, seed=step)
            session.run(train, {points: x, arms: y, keep_prob: 0.9})
        tf.train.Saver(save_relative_paths=True).save(session, str(FOLDER / "model.ckpt"), global_step=500)


if __name__ == "__main__":
    main()
