import numpy as np
import pytest

import tfio
from tfio import errors

TEXT = """# A comment, with a byte-order mark and CRLF as Notepad saves them.
node { name: "input" op: "Placeholder" from_the_future { a: 1 } }
node {
  name: "filled"
  op: "Const"
  attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 3 } } float_val: [1, 2] } } }
}
"""


def test_a_text_graph_is_detected_by_content(tmp_path):
    (tmp_path / "graph.pb").write_text(TEXT, "utf-8-sig", newline="\r\n")
    assert {name: value.tolist() for name, value in tfio.load(tmp_path).items()} == {"filled": [1, 2, 2]}
    (tmp_path / "graph.pb").write_text(TEXT[:-10])
    with pytest.raises(errors.DataLossError, match=r"graph\.pb is not a valid GraphDef"):
        tfio.open(tmp_path / "graph.pb")
    assert [problem.kind for problem in tfio.verify(tmp_path / "graph.pb").problems] == ["invalid"]


def test_a_frozen_graph_under_a_saved_models_name_has_its_constants(tmp_path):
    (tmp_path / "saved_model.pbtxt").write_text(TEXT)
    assert list(tfio.open(tmp_path)) == ["filled"]


def test_other_text_is_not_a_graph(tmp_path):
    (tmp_path / "labels.pbtxt").write_text("item { id: 1 }")
    with pytest.raises(errors.InvalidArgumentError, match="not a checkpoint"):
        tfio.open(tmp_path / "labels.pbtxt")


@pytest.mark.parametrize("as_text", [False, True])
def test_tensorflows_constants(tf, tmp_path, caplog, as_text):
    constants = {
        "w": np.arange(6.0).reshape(2, 3),
        "zeros": np.zeros(1000, np.float16),
        "s": np.array([b"\xff\0"], object),
    }
    with tf.Graph().as_default() as graph:
        for name, value in constants.items():
            tf.constant(value, name=name)
        tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[])
    path = tf.io.write_graph(graph, str(tmp_path), "no-suffix", as_text=as_text)
    loaded = tfio.load(path)
    assert list(loaded) == list(constants) and "is not frozen" in caplog.text
    for name, expected in constants.items():
        np.testing.assert_array_equal(loaded[name], expected, strict=True)
        assert loaded[name].flags.writeable
