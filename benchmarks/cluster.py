"""Scaling, call overhead and the client's memory on a local cluster: python benchmarks/cluster.py

It needs two idle cores, 5 GB of temporary space, and Linux.
"""

import functools
import tempfile
from pathlib import Path

import numpy as np
from common import compare, peak_megabytes, print_ratios
from distributed import Client, LocalCluster

import tfio
from tfio import runtime as rt
from tfio.checkpoint import Streamed
from tfio.runtime.cluster.jobs import StorageExecutor

FILES = 150


def local_cluster(workers: int) -> LocalCluster:
    return LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")


def batch_inference(folder: Path, one: Client, two: Client) -> None:
    """Twelve dense layers of width 1,024 on 256 rows: 6.4 GFLOP for each file."""
    random = np.random.default_rng(0)
    kernels = [random.normal(0, 0.03, (1024, 1024)).astype(np.float32) for _ in range(12)]
    network = rt.function(lambda x: functools.reduce(lambda h, kernel: rt.tanh(h @ kernel), kernels, x)[:, :10])
    graph = network.get_concrete_function(rt.TensorSpec([None, 1024])).graph
    (folder / "model.pb").write_bytes(rt.to_graph_def(graph).SerializeToString())
    files = [folder / f"{number}.npy" for number in range(FILES)]
    for file in files:
        np.save(file, random.random((256, 1024), np.float32))
    job = functools.partial(rt.run_files, folder / "model.pb", files, folder / "out", overwrite=True)
    times = compare({client: functools.partial(job, executor=StorageExecutor(client)) for client in (one, two)}, 3)
    print_ratios("One worker", [(f"{FILES} files on two workers, loading included", times[one], times[two])])


def calls(client: Client) -> None:
    function = rt.function(lambda x: rt.reduce_sum(rt.tanh(x * 2 + 1)))
    with rt.connect(client) as cluster, rt.device(cluster.tasks[0]):
        x = rt.ones([16, 16])
        times = compare(
            {"bare": lambda: client.submit(abs, 1, pure=False).result(), "tfio": lambda: float(function(x))}, 200
        )
        items = compare({"items": lambda: list(cluster.executor().map(abs, range(1000)))}, 3)
    print_ratios("Dask submit", [("A remote function call, with its result", times["bare"], times["tfio"])])
    print(f"\nScheduling costs {items['items']:.1f} ms for each work item.\n")


def client_memory(folder: Path, address: str) -> None:
    rows = np.random.default_rng(0).random((1000, 1000), np.float32)
    print("| Checkpoint | The client's peak memory in `convert` |\n|---|---|")
    for layers in (2, 20):
        tensors = {f"layer_{n}": Streamed("float32", (25_000, 1000), [rows] * 25) for n in range(layers)}
        tfio.save(folder / "model", tensors, overwrite=True)
        command = ["convert", f"{folder}/model", f"{folder}/copy", "--shards=4", "--overwrite", "--scheduler", address]
        peak = peak_megabytes(f"import tfio.cli; tfio.cli.app({command}, standalone_mode=False)")
        print(f"| {layers / 10} GB | {peak:.0f} MB |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, local_cluster(2) as pair, Client(pair) as two:
        with local_cluster(1) as single, Client(single) as one:
            batch_inference(Path(scratch), one, two)
        calls(two)
        client_memory(Path(scratch), pair.scheduler_address)
