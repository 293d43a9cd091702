"""Every case of the op table survives export."""

from tests.runtime.exporter.helpers import tensorflow_runner, tfio_runner
from tests.runtime.ops.table import assert_same, each_case
from tfio import runtime as rt
from tfio.runtime.core.builder import trace
from tfio.runtime.exporter import to_graph_def


def exported(case):
    tensors = [rt.constant(array) for array in case.arrays]
    graph, _ = trace(case, [x.spec.without_value() for x in tensors], "case")
    return to_graph_def(graph), case(*tensors)


@each_case("export", where=lambda case: "values" not in case.exempt)
def test_tensorflow_runs_the_export(tf, case):
    graph_def, expected = exported(case)
    assert_same(tensorflow_runner(tf, graph_def, len(expected))(*case.arrays), expected, case.tolerance)


@each_case("export", where=lambda case: "values" not in case.exempt)
def test_importing_the_export_gives_the_same(tmp_path, case):
    graph_def, expected = exported(case)
    assert_same(tfio_runner(tmp_path, graph_def, len(expected))(*case.arrays), expected, case.tolerance)
