"""`tfio worker`: serve as part of a cluster."""

import contextlib
import signal

import click

from tfio.cli import output


@click.command()
@click.argument("scheduler", required=False)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="The port to listen on; by default, any.")
@click.option("--threads", default=1, type=click.IntRange(1), show_default=True, help="How many jobs to run at once.")
@click.option("--insecure", is_flag=True, help="Listen beyond this machine without TLS. Any peer can then run code.")
def command(scheduler: str | None, host: str, port: int, threads: int, insecure: bool) -> None:
    """Run a worker for the Dask scheduler at SCHEDULER, until interrupted.

    Without SCHEDULER, run a scheduler too, and print its address. TLS comes from Dask's own configuration.
    """
    from tfio.runtime.cluster import Server

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        Server(scheduler, host=host, port=port, threads=threads, insecure=insecure) as server,
    ):
        output.echo(str(server.target))
        server.join()
