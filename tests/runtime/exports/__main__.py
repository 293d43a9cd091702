"""Compare tfio with TensorFlow on the exported models: `python -m tests.runtime.exports [PATTERN...]`."""

import collections
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

import click

from tests.runtime.exports import harness

PAGE = Path(__file__).parents[3] / "docs" / "models.md"
TABLE = re.compile(r"\| Group \| Pass \|.*?\n(?=\n|\Z)", re.DOTALL)


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1)
@click.option(
    "--cache", type=Path, default=Path(tempfile.gettempdir()) / "tfio-exports", help="Where exports are kept."
)
@click.option("--refresh", is_flag=True, help="Export again, even what is in the cache.")
@click.option("--device", help="Run on this device.")
@click.option("--write", is_flag=True, help="Put the table in docs/models.md.")
@click.option("--verbose", "-v", is_flag=True, help="Show tracebacks.")
def main(patterns, cache, refresh, device, write, verbose):
    passed = {}
    for name in harness.builders():
        if any(re.search(pattern, name) for pattern in patterns or [""]):
            start, stage = time.perf_counter(), "NOT EXPORTED"
            try:
                export = harness.export(name, cache / name, refresh)
                stage = "FAILED"
                harness.check(export, cache / name, device)
                passed[name], outcome = True, "ok"
            except Exception as error:
                details = traceback.format_exc() if verbose else f"{type(error).__name__}: {str(error).strip():.600}"
                passed[name], outcome = False, f"{stage}\n{details}"
            print(f"{name} ({time.perf_counter() - start:.1f} s) {outcome}", flush=True)
    print(f"{sum(passed.values())} of {len(passed)} pass")
    if write:
        PAGE.write_text(TABLE.sub(lambda _: table(passed), PAGE.read_text()))
    sys.exit(not all(passed.values()))


def table(passed):
    groups = collections.defaultdict(dict)
    for name, ok in passed.items():
        group, _, model = name.partition("/")
        groups[group][model] = ok
    lines = ["| Group | Pass | Models |", "|---|---|---|"]
    for group, results in groups.items():
        listed = ", ".join(model if ok else f"**{model} (fails)**" for model, ok in results.items())
        lines.append(f"| {group} | {sum(results.values())} of {len(results)} | {listed} |")
    return "".join(f"{line}\n" for line in lines)


main()
