"""What commands print: results on standard output, notices and progress on standard error.

Everything here escapes control characters, since names come from untrusted files.
"""

import contextlib
import itertools
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import click

from tfio._text import safe, spell_non_finite

F = TypeVar("F", bound=Callable[..., Any])

EXIT_FOUND = 1  # damage or a difference
EXIT_FAILED = 2  # could not do the job

_NOTICE_COLOURS = {"note": "cyan", "warning": "yellow", "error": "red"}
_GAP = "  "
_MAX_FOLDED_ROWS = 2000  # rich lays out about that many rows a second

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def path_argument(name: str, **settings: Any) -> Callable[[F], F]:
    """An argument that is a path or a URL. The shell completes it as a file, and nothing checks it on the way in."""
    return click.argument(name, type=click.Path(readable=False), **settings)


def echo(text: str = "", **style: Any) -> None:
    """Print one line of a result. `style` holds `click.style` arguments, which apply only in a terminal."""
    line = _encodable(safe(text))
    click.echo(click.style(line, **style) if style else line)


def notice(text: str, level: str = "note") -> None:
    """Print a "note", "warning" or "error", which may have several lines, on standard error."""
    label = click.style(f"{level}:", fg=_NOTICE_COLOURS[level], bold=True)
    click.echo(f"{label} " + "\n".join(map(safe, text.split("\n"))), file=sys.stderr)


def print_json(value: Any) -> None:
    """Print strict JSON, in which NaN and the infinities are the strings "NaN", "Infinity" and "-Infinity"."""
    import json

    indent = 2 if sys.stdout.isatty() else None  # indenting is several times slower
    try:
        text = json.dumps(value, indent=indent, allow_nan=False)
    except ValueError:
        text = json.dumps(spell_non_finite(value), indent=indent)
    sys.stdout.write(text + "\n")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[str] = ()) -> None:
    """Print aligned columns; those whose header is in `right` align right.

    Nothing is ever cut off: a pipe gets one line per row, and a narrow terminal gets folded cells.
    """
    columns = [_escaped(column) for column in zip(headers, *rows, strict=True)]
    padded = [_pad(column, header in right) for header, column in zip(headers, columns, strict=True)]
    lines = [_GAP.join(cells).rstrip() for cells in zip(*padded, strict=True)]
    if sys.stdout.isatty() and len(lines) <= _MAX_FOLDED_ROWS and max(map(len, lines)) > terminal_width():
        _print_folded(columns, right)
        return
    echo(lines[0], bold=True)
    sys.stdout.write(_encodable("\n".join(itertools.chain(lines[1:], [""]))))


def terminal_width() -> int:
    import shutil

    return shutil.get_terminal_size().columns


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding)


def _escaped(column: Sequence[str]) -> Sequence[str]:
    return column if "".join(column).isprintable() else list(map(safe, column))


def _pad(column: Sequence[str], right: bool) -> list[str]:
    justify = str.rjust if right else str.ljust
    if all(map(str.isascii, column)):
        return list(map(justify, column, itertools.repeat(max(map(len, column)))))
    from rich.cells import cell_len  # some characters are two cells wide

    width = max(map(cell_len, column))
    return [justify(cell, width - cell_len(cell) + len(cell)) for cell in column]


def _print_folded(columns: list[Sequence[str]], right: Collection[str]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for header, *_ in columns:
        table.add_column(header, justify="right" if header in right else "left", overflow="fold")
    for cells in itertools.islice(zip(*columns, strict=True), 1, None):
        table.add_row(*(Text(_encodable(cell)) for cell in cells))
    Console().print(table)


@contextlib.contextmanager
def progress(label: str, in_bytes: bool = True) -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, if that is a terminal. Yields a function to call with the amount done and the total."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        *((bars.DownloadColumn(), bars.TransferSpeedColumn()) if in_bytes else (bars.MofNCompleteColumn(),)),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(safe(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
