import subprocess
import sys

import numpy as np

import tfio
from examples import train_and_resume
from tfio import runtime as rt


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, capsys, request):
    request.addfinalizer(lambda: rt.config.enable_op_determinism(False))
    command = [sys.executable, train_and_resume.__file__, tmp_path / "killed", "100000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    steps = int(tfio.open(tmp_path / "killed")["optimizer/_iterations"]) + 100
    for folder in ("killed", "whole"):
        train_and_resume.train(tmp_path / folder, steps)
    printed = capsys.readouterr().out
    assert printed.startswith("resuming") and float(printed.split()[-1].rstrip("%")) > 95
    killed, whole = (tfio.load(tmp_path / folder) for folder in ("killed", "whole"))
    assert list(killed) == list(whole)
    for key in whole:
        np.testing.assert_array_equal(killed[key], whole[key])
