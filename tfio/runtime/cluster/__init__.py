"""Many machines, on Dask, which supplies transport, scheduling, membership and recovery. It loads on first use."""

from tfio.runtime.cluster.connection import Cluster, connect
from tfio.runtime.cluster.coordination import Coordinator
from tfio.runtime.cluster.server import Server
from tfio.runtime.cluster.sharded import restore_sharded, save_sharded

__all__ = ["Cluster", "Coordinator", "Server", "connect", "restore_sharded", "save_sharded"]
