"""Every test and benchmark that needs a GPU. The benchmarks also need PyTorch and safetensors.

python benchmarks/gpu_all.py
"""

import subprocess
import sys
from pathlib import Path

from tfio import runtime as rt

ROOT = Path(__file__).parent.parent

COMMANDS = [
    "-m pytest -q -m gpu -n auto --maxprocesses 16 --dist worksteal tests/runtime",
    "benchmarks/gpu_load.py",
    "benchmarks/gpu_models.py",
]


def succeeds(command):
    print(f"\n$ python {command}", flush=True)
    return subprocess.run([sys.executable, *command.split()], cwd=ROOT).returncode == 0


if __name__ == "__main__":
    if not rt.config.list_devices("GPU"):  # or every test would be skipped, and pass
        sys.exit("There is no GPU. One needs NVIDIA's driver and tfio's [cuda12] or [cuda13] extra.")
    failed = [command for command in COMMANDS if not succeeds(command)]
    sys.exit(f"Failed: {'; '.join(failed)}" if failed else 0)
