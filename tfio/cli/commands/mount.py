"""`tfio mount`: a URL as a directory that any program can read."""

import click

from tfio.cli import output


@click.command()
@click.argument("url")
@click.argument("directory")
def command(url: str, directory: str) -> None:
    """Mount a directory or an archive, read-only, until Ctrl-C or SIGTERM."""
    from tfio.filesystems import Location, serve_fuse

    source = Location(url)
    serve_fuse(source, directory, lambda: output.notice(f"{source} is mounted at {directory}; Ctrl-C unmounts it"))
