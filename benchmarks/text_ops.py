"""The kernels that text and tabular models spend their time in, beside TensorFlow's, on batches of 256."""

import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from common import compare, print_ratios

from tfio import runtime as rt
from tfio.runtime.sandbox import reading_from

BATCH = 256
PUNCTUATION = r"""[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']"""  # as in Keras's TextVectorization

random = np.random.default_rng(0)
VOCABULARY = np.array([b"w%dx" % number for number in range(50_000)], object)
WORDS = VOCABULARY[(random.zipf(1.2, (BATCH, 40)) - 1) % len(VOCABULARY)]
ENDINGS = random.choice(np.array([b"", b",", b"."], object), WORDS.shape, p=[0.85, 0.1, 0.05])
SENTENCES = np.array([b" ".join(row).title() for row in WORDS + ENDINGS], object)
NUMBERS = random.integers(0, 10_000, WORDS.shape)
KINDS = {"float_list": np.float32(0), "int64_list": np.int64(0), "bytes_list": b""}
KEYS = [f"{kind}{at}" for kind in KINDS for at in range(8)]


def record(row):
    example = tf.train.Example()
    for at, key in enumerate(KEYS):
        value = WORDS[row, at] if key.startswith("bytes") else NUMBERS[row, at]
        getattr(example.features.feature[key], key[:-1]).value.append(value)
    return example.SerializeToString()


def read_vocabulary(lib, path):
    table = lib.raw_ops.AnonymousHashTable(key_dtype=lib.string, value_dtype=lib.int64)
    lib.raw_ops.InitializeTableFromTextFileV2(table_handle=table, filename=str(path), key_index=-2, value_index=-1)
    return table


def jobs(lib, vocabulary):
    ops, sentences, words, numbers = lib.raw_ops, *map(lib.constant, (SENTENCES, WORDS, NUMBERS))
    table = ops.AnonymousHashTable(key_dtype=lib.string, value_dtype=lib.int64)
    ops.InitializeTableV2(table_handle=table, keys=VOCABULARY, values=np.arange(len(VOCABULARY)))
    embeddings = lib.constant(np.ones((10_000, 64), np.float32))
    tokens, ids, rows = map(lib.constant, (WORDS.ravel(), NUMBERS.ravel(), np.arange(BATCH).repeat(40)))
    pair, records = [words[:, :4], numbers[:, :4]], lib.constant([record(row) for row in range(BATCH)])
    keys = {"names": [], "sparse_keys": [], "dense_keys": lib.constant(KEYS), "ragged_keys": []}
    kinds = {"sparse_types": [], "ragged_value_types": [], "ragged_split_types": [], "dense_shapes": [[]] * len(KEYS)}
    defaults = [lib.constant(KINDS[key[:-1]]) for key in KEYS]
    pads = {"left_pad": "", "right_pad": "", "pad_width": 0, "preserve_short_sequences": False}
    hashing = {"hashed_output": True, "num_buckets": 1000, "hash_key": 1, "out_type": "int64", "internal_type": "int64"}
    return {
        "Lower case": lambda: ops.StringLower(input=sentences),
        "Strip punctuation": lambda: ops.StaticRegexReplace(input=sentences, pattern=PUNCTUATION, rewrite=""),
        "Replace by regex": lambda: ops.StaticRegexReplace(input=sentences, pattern=r"(\pP)", rewrite=r" \1 "),
        "Split 40 words": lambda: ops.StringSplitV2(input=sentences, sep=""),
        "Split 40 words, TF1": lambda: ops.StringSplit(input=sentences, delimiter=" "),
        "Bigrams": lambda: ops.StringNGrams(
            data=tokens, data_splits=np.arange(BATCH + 1) * 40, separator=" ", ngram_widths=[1, 2], **pads
        ),
        "Decode UTF-8": lambda: ops.UnicodeDecode(input=sentences, input_encoding="UTF-8"),
        "Read 50,000 words": lambda: read_vocabulary(lib, vocabulary),
        "Look up words": lambda: ops.LookupTableFindV2(table_handle=table, keys=words, default_value=np.int64(-1)),
        "Hash words": lambda: ops.StringToHashBucketFast(input=words, num_buckets=1000),
        "Hash words with a salt": lambda: ops.StringToHashBucketStrong(input=words, num_buckets=1000, key=[1, 2]),
        "Integers as text": lambda: ops.AsString(input=numbers),
        "Cross two features": lambda: ops.SparseCross(indices=[], values=[], shapes=[], dense_inputs=pair, **hashing),
        "Combine embeddings": lambda: ops.SparseSegmentSqrtN(data=embeddings, indices=ids, segment_ids=rows),
        "Parse 24 features": lambda: ops.ParseExampleV2(
            serialized=records, dense_defaults=defaults, num_sparse=0, **keys, **kinds
        ),
    }


def main():
    with tempfile.TemporaryDirectory() as folder, reading_from(folder):
        vocabulary = Path(folder, "vocabulary.txt")
        vocabulary.write_bytes(b"\n".join(VOCABULARY))
        theirs, ours = jobs(tf, vocabulary), jobs(rt, vocabulary)
        times = {job: compare({tf: theirs[job], rt: ours[job]}, rounds=15) for job in ours}
    print_ratios("TensorFlow", [(job, taken[tf], taken[rt]) for job, taken in times.items()])


if __name__ == "__main__":
    main()
