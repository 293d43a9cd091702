"""`tfio report`: a checkpoint as one HTML page."""

import click

from tfio._text import plural, some
from tfio.cli import output

_FINDINGS = {"nan": "NaN in", "inf": "Inf in", "unreadable": "cannot read"}


@click.command()
@output.path_argument("path")
@click.option(
    "-o", "--output", "page", required=True, type=click.Path(), metavar="PAGE", help="The HTML file to write."
)
@click.option("--against", metavar="PATH", help="Also show each tensor's drift from this checkpoint.")
@click.option("--overwrite", is_flag=True, help="Replace PAGE if it exists.")
@output.json_option
def command(path: str, page: str, against: str | None, overwrite: bool, as_json: bool) -> None:
    """Write a self-contained page: a tree, a treemap and histograms. Exits 1 if a tensor cannot be read."""
    import tfio
    from tfio.filesystems import Location

    with output.progress("measuring") as progress:
        flagged = tfio.report(path, page, against=against, overwrite=overwrite, progress=progress)
    for field, wording in _FINDINGS.items():
        if keys := getattr(flagged, field):
            output.notice(f"{wording} {plural(len(keys), 'tensor')}: {some(keys)}", "warning")
    output.notice(f"wrote {Location(page)}")
    if as_json:
        output.print_json({"path": Location(page).url, **flagged._asdict()})
    if flagged.unreadable:
        raise click.exceptions.Exit(output.EXIT_FOUND)
