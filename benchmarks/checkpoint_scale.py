"""Memory on a 5 GB checkpoint, and listing a million tensors: python benchmarks/checkpoint_scale.py [memory|listing]

It needs 10 GB of temporary space, and Linux.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import compare, peak_megabytes

import tfio
from tfio.checkpoint import BundleWriter, Streamed


def memory(folder: Path) -> None:
    rows = np.random.default_rng(0).random((1000, 1000), np.float32)
    counts = {"embeddings": 500, **{f"layer_{n}/kernel": 25 for n in range(30)}}  # 2 GB, and 30 of 100 MB
    model, out = folder / "model", folder / "out"
    tfio.save(model, {name: Streamed("float32", (1000 * n, 1000), [rows] * n) for name, n in counts.items()})
    commands = {
        "verify": ["verify", model],
        "convert to safetensors": ["convert", model, out / "m.safetensors"],
        "convert to bfloat16, 4 shards": ["convert", model, out / "m", "--dtype", "bfloat16", "--shards", 4],
        "average of two": ["average", model, model, "-o", out / "m"],
        "diff": ["diff", model, model],
        "report": ["report", model, "-o", out / "page.html"],
    }
    start = time.perf_counter()
    subprocess.run(["cp", f"{model}.data-00000-of-00001", out], check=True)
    print(f"| Command, on 5 GB | Peak memory | Time |\n|---|---|---|\n| cp | | {time.perf_counter() - start:.1f} s |")
    out.unlink()
    for job, arguments in commands.items():
        start = time.perf_counter()
        peak = peak_megabytes(f"import tfio.cli; tfio.cli.app({list(map(str, arguments))}, standalone_mode=False)")
        print(f"| {job} | {peak:.0f} MB | {time.perf_counter() - start:.1f} s |", flush=True)
        shutil.rmtree(out, ignore_errors=True)


def listing(folder: Path) -> None:
    value = np.ones((4, 4), np.float32)
    print("| Tensors | `list_variables` | For each | Peak memory of `verify` |\n|---|---|---|---|")
    for count in (100_000, 1_000_000):
        with BundleWriter(folder / str(count)) as writer:
            for number in range(count):
                writer.add(f"model/layer_{number // 4}/w{number % 4}", value)
        (seconds,) = compare({"list": lambda count=count: tfio.list_variables(folder / str(count))}, 2).values()
        peak = peak_megabytes(f"import tfio; tfio.verify({str(folder / str(count))!r})")
        print(f"| {count:,} | {seconds:.2f} s | {seconds / count * 1e6:.1f} µs | {peak:.0f} MB |")


if __name__ == "__main__":
    for measure in [{"memory": memory, "listing": listing}[name] for name in sys.argv[1:] or ["memory", "listing"]]:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch))
