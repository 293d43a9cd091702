import subprocess
import sys

import pytest

from examples import data_parallel


def test_data_parallel_training_matches_one_process():
    pytest.importorskip("distributed")
    printed = subprocess.run(
        [sys.executable, data_parallel.__file__], capture_output=True, text=True, check=True
    ).stdout
    moved, apart = (float(line.split()[-1]) for line in printed.splitlines())
    assert moved > 0.1 and apart < 1e-4
