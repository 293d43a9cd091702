"""Small inputs that ask for vast results are refused before anything is made."""

import numpy as np
import pytest

from tfio.errors import ResourceExhaustedError
from tfio.runtime import raw_ops as ops

HUGE = 2**31 - 1
FLOAT = {"element_dtype": "float32"}
NO_COLUMNS = np.zeros((HUGE, 0))
PADS = {"separator": "", "left_pad": "", "right_pad": "", "preserve_short_sequences": False}

CALLS = {
    "segments": lambda: ops.SegmentSum(np.ones((1, 9)), [HUGE]),
    "chosen segments": lambda: ops.SparseSegmentMean(NO_COLUMNS[:1], [0], [2**40]),
    "stitch": lambda: ops.DynamicStitch([[HUGE]], [np.ones((1, 9))]),
    "empty rows": lambda: ops.SparseFillEmptyRows([[0]], [1.0], [2**40], 0.0),
    "sparse to dense": lambda: ops.SparseToDense(np.int64([0]), [2**40], 1.0, 0.0),
    "padded rows": lambda: ops.RaggedTensorToTensor([HUGE] * 2, [1], 0, [[0, 1]], row_partition_types=["ROW_SPLITS"]),
    "ragged range": lambda: ops.RaggedRange(np.int64(0), 2**50, 1),
    "ragged rows": lambda: ops.RaggedTensorToVariant([], NO_COLUMNS, batched_input=True),
    "long list": lambda: ops.TensorListStack(ops.TensorListReserve([9], HUGE, **FLOAT), [9], **FLOAT),
    "unset element": lambda: ops.TensorListGetItem(ops.TensorListReserve([HUGE] * 2, 1, **FLOAT), 0, -1, **FLOAT),
    "slices": lambda: ops.TensorListFromTensor(NO_COLUMNS, [0]),
    "join": lambda: ops.ReduceJoin(ops.Fill([10**4], "a" * 10**6), 0),
    "n-grams": lambda: ops.StringNGrams(["a"], [0, 1], ngram_widths=[HUGE], pad_width=-1, **PADS),
    "width": lambda: ops.AsString([1, 2], width=HUGE),
    "fingerprints": lambda: ops.Fingerprint(NO_COLUMNS, "farmhash64"),
    "padded bytes": lambda: ops.DecodePaddedRaw(["a", "b"], HUGE, out_type="uint8"),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_vast_result_is_refused(call):
    with pytest.raises(ResourceExhaustedError, match="past the limit"):
        call()
