"""Every test and benchmark that needs a GPU. The benchmarks also need PyTorch and safetensors.

python benchmarks/gpu_all.py
"""

import os
import subprocess
import sys
from pathlib import Path

from tfio import runtime as rt

ROOT = Path(__file__).parent.parent

TESTS = "-m pytest -q -m gpu -n auto --maxprocesses 16 --dist worksteal tests/runtime"
RUNS = [(0, TESTS), (1, TESTS), (1, "benchmarks/gpu_load.py"), (1, "benchmarks/gpu_models.py")]


def succeeds(tuned, command):
    print(f"\n$ TFIO_GPU_TUNED={tuned} python {command}", flush=True)
    environment = os.environ | {"TFIO_GPU_TUNED": str(tuned)}
    return subprocess.run([sys.executable, *command.split()], cwd=ROOT, env=environment).returncode == 0


if __name__ == "__main__":
    if not rt.config.list_devices("GPU"):  # or every test would be skipped, and pass
        sys.exit("There is no GPU. One needs NVIDIA's driver and tfio's [cuda12] or [cuda13] extra.")
    failed = [f"TFIO_GPU_TUNED={tuned} python {command}" for tuned, command in RUNS if not succeeds(tuned, command)]
    sys.exit(f"Failed: {'; '.join(failed)}" if failed else 0)
