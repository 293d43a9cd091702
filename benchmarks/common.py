"""What the benchmarks share: fair timing, peak memory, a table of ratios, and a model-shaped set of tensors."""

import gc
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def compare(
    candidates: Mapping[str, Callable[[], object]],
    rounds: int = 7,
    between: Callable[[], object] = lambda: None,
    pick: Callable[[list[float]], float] = statistics.median,
) -> dict[str, float]:
    """Each candidate's median time in seconds, after a warm-up. They take turns, so that noise hits all alike.

    For jobs that fill much fresh memory, `pick=min`: a virtual machine that has handed its free pages back to its host
    pays ten times the usual price for them, in whichever rounds that falls.
    """
    times: dict[str, list[float]] = {name: [] for name in candidates}
    gc.collect()
    for _ in range(rounds + 1):
        for name, candidate in candidates.items():
            between()
            start = time.perf_counter()
            result = candidate()
            times[name].append(time.perf_counter() - start)
            del result  # freeing it is not part of the job
    return {name: pick(taken[1:]) for name, taken in times.items()}


def python(*arguments: object) -> None:
    """Run a fresh interpreter, discarding its output."""
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def peak_megabytes(code: str) -> float:
    """The peak resident memory of a fresh interpreter that runs `code`. Linux only."""
    report = "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line))"
    output = subprocess.run([sys.executable, "-c", f"{code}\n{report}"], check=True, capture_output=True).stdout
    return int(output.split()[-2]) * 1024 / 1e6


def print_ratios(peer: str, rows: Sequence[tuple[str, float, float]]) -> None:
    """A Markdown table of (job, the peer's seconds, tfio's seconds), under a line that describes the machine."""
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print(f"| Job | {peer} | tfio | Ratio |\n|---|---|---|---|")
    for job, theirs, ours in rows:
        print(f"| {job} | {theirs * 1000:,.1f} ms | {ours * 1000:,.1f} ms | {theirs / ours:.1f}x |")


def gpt2_tensors() -> dict[str, np.ndarray]:
    """Random float32 tensors with the names and shapes of GPT-2 small: 498 MB."""
    width = 768
    shapes = {
        "model/wte": (50257, width),
        "model/wpe": (1024, width),
        "model/ln_f/g": (width,),
        "model/ln_f/b": (width,),
    }
    dense = {"attn/c_attn": (1, 3), "attn/c_proj": (1, 1), "mlp/c_fc": (1, 4), "mlp/c_proj": (4, 1)}
    for layer in range(12):
        shapes |= {f"model/h{layer}/{name}": (width,) for name in ("ln_1/g", "ln_1/b", "ln_2/g", "ln_2/b")}
        for name, (inputs, outputs) in dense.items():
            shapes[f"model/h{layer}/{name}/w"] = (1, inputs * width, outputs * width)
            shapes[f"model/h{layer}/{name}/b"] = (outputs * width,)
    random = np.random.default_rng(0)
    return {name: random.random(shapes[name], np.float32) for name in sorted(shapes)}
