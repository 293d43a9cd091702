"""What assertions say, and where printing goes."""

import pytest

from tfio import runtime as rt
from tfio.errors import InvalidArgumentError, PermissionDeniedError, UnimplementedError

ops = rt.raw_ops


def test_a_failed_assertion_shows_its_data():
    with pytest.raises(InvalidArgumentError, match=r"assertion failed: \[too big\] \[0 1 2\.\.\.\]"):
        ops.Assert(False, ["too big", rt.range(5)])


def test_a_traced_assertion_runs_although_nothing_uses_it():
    @rt.function
    def checked(x):
        ops.Assert(x > 0, [x])
        return x

    assert int(checked(rt.constant(1))) == 1
    with pytest.raises(InvalidArgumentError, match=r"\[-1\]"):
        checked(rt.constant(-1))


def test_printing_cannot_steer_the_terminal_or_mix_with_results(capsys):
    ops.PrintV2("\x1b[2Jé", output_stream="stdout")
    ops.Print(0, [[1.5, 2]], message="x = ")
    assert capsys.readouterr() == ("", "\\x1b[2Jé\nx = [1.5 2.0]\n")


def test_printing_to_a_file_is_refused(tmp_path):
    with pytest.raises(PermissionDeniedError):
        ops.PrintV2("text", output_stream=f"file://{tmp_path}/log")
    assert not list(tmp_path.iterdir())


def test_a_prevented_gradient_gives_the_reason():
    x = rt.constant(1.0)
    with rt.GradientTape() as tape:
        tape.watch(x)
        y = ops.PreventGradient(x, message="it is fused")
    with pytest.raises(UnimplementedError, match="it is fused"):
        tape.gradient(y, x)
