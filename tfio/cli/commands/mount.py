"""`tfio mount`: a URL as a directory that any program can read."""

import click

from tfio.cli import output


@click.command()
@output.path_argument("url")
@output.path_argument("directory")
@click.option("--tensors", is_flag=True, help="URL is a checkpoint: show it as .npy files and model.safetensors.")
def command(url: str, directory: str, tensors: bool) -> None:
    """Mount a directory, an archive or a checkpoint's tensors, read-only, until Ctrl-C or SIGTERM."""
    import tfio
    from tfio.filesystems import Location, serve_fuse

    source = Location(url)
    root = tfio.checkpoint.as_files(tfio.open(source.absolute())) if tensors else source
    serve_fuse(root, directory, lambda: output.notice(f"{source} is mounted at {directory}; Ctrl-C unmounts it"))
