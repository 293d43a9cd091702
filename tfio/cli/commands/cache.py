"""`tfio cache`: show or empty the disk tier of the block cache."""

import click

from tfio._text import format_bytes
from tfio.cli import output


@click.command()
@click.argument("action", type=click.Choice(["show", "clear"]), default="show")
@output.json_option
def command(action: str, as_json: bool) -> None:
    """Show or clear the blocks of remote files that are kept on disk."""
    from tfio.filesystems import cache_stats, clear_cache

    before = cache_stats()
    if action == "clear":
        clear_cache()
    stats = cache_stats() if action == "clear" else before
    if as_json:
        output.print_json({name: getattr(stats, name) for name in ("directory", "disk_bytes", "disk_limit")})
    elif stats.directory is None:
        output.echo("No disk cache is set. Choose a directory with --cache-dir, TFIO_CACHE_DIR or the config file.")
    elif action == "clear":
        output.echo(f"{stats.directory}: freed {format_bytes(before.disk_bytes - stats.disk_bytes)}")
    else:
        output.echo(f"{stats.directory}: {format_bytes(stats.disk_bytes)} of {format_bytes(stats.disk_limit)} used")
