"""Load 4 GB of tensors from the page cache into a GPU, beside the safetensors library and a bare pinned copy.

TFIO_GPU_TUNED=1 python benchmarks/gpu_load.py [FOLDER]
"""

import sys
import tempfile
from pathlib import Path

import cupy
import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from common import compare, peak_megabytes

import tfio
from tfio import runtime as rt


def decoder_tensors(layers=20, width=2048):
    """Float32 tensors shaped like those of a language model of a billion parameters."""
    dense = {"attention/qkv": (1, 3), "attention/out": (1, 1), "mlp/up": (1, 4), "mlp/down": (4, 1)}
    shapes = {}
    for layer in range(layers):
        shapes |= {f"layer{layer}/norm{number}": (width,) for number in range(4)}
        for name, (inputs, outputs) in dense.items():
            shapes[f"layer{layer}/{name}/kernel"] = (inputs * width, outputs * width)
            shapes[f"layer{layer}/{name}/bias"] = (outputs * width,)
    random = np.random.default_rng(0)
    return {name: random.random(shape, np.float32) for name, shape in shapes.items()}


def finished(load):
    def run():
        result = load()
        cupy.cuda.runtime.deviceSynchronize()
        return result

    return run


def release_memory():
    cupy.get_default_memory_pool().free_all_blocks()
    torch.cuda.empty_cache()


def main(folder):
    tensors = decoder_tensors()
    size = sum(array.nbytes for array in tensors.values())
    tfio.save(folder / "model", tensors)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    for name, tensor in rt.load_tensors(folder / "model", device="GPU:0").items():
        assert np.array_equal(tensor, tensors[name]), name

    pinned, target = torch.empty(size // 4, dtype=torch.uint8, pin_memory=True), cupy.empty(size // 4, np.uint8)
    candidates = {
        "safetensors": lambda: safetensors.torch.load_file(folder / "model.safetensors", device="cuda"),
        "tfio, V2 checkpoint with checksums": lambda: rt.load_tensors(folder / "model", device="GPU:0"),
        "tfio, the safetensors file": lambda: rt.load_tensors(folder / "model.safetensors", device="GPU:0"),
        "a copy from pinned memory": lambda: [target.set(pinned.numpy()) for _ in range(4)],
    }
    print(f"{torch.cuda.get_device_name()}; {size / 1e9:.2f} GB in {len(tensors)} tensors\n")
    print("| GPU memory | Loader | Time | GB/s | Ratio |\n|---|---|---|---|---|")
    for memory, between in {"reused": lambda: None, "newly allocated": release_memory}.items():
        times = compare({name: finished(load) for name, load in candidates.items()}, rounds=5, between=between)
        for name, taken in times.items():
            figures = f"{taken * 1000:.0f} ms | {size / taken / 1e9:.1f} | {times['safetensors'] / taken:.1f}x"
            print(f"| {memory} | {name} | {figures} |")

    load = f"from tfio import runtime as rt; rt.load_tensors({str(folder / 'model')!r}, 'GPU:0', {{}})"
    least, most = (peak_megabytes(load.format(names)) for names in (["layer0/norm0"], None))
    print(f"\nPeak host memory: {most:.0f} MB, against {least:.0f} MB to load one small tensor")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch:
        main(Path(scratch))
