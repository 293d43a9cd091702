"""Fuzzes one parser with atheris, under caps on memory and time: python -m fuzz TARGET [-max_total_time=60]

Further flags go to libFuzzer. A failing input is saved in the working directory; give its name to repeat it.
"""

import importlib
import logging
import pkgutil
import sys
import tempfile
from pathlib import Path

import atheris

from fuzz import targets

CAPS = ["-rss_limit_mb=1024", "-malloc_limit_mb=256", "-timeout=10", "-max_len=16384"]


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(targets.__path__)]
    if len(sys.argv) < 2 or sys.argv[1] not in names:
        sys.exit(f"{__doc__}\nThe targets are {', '.join(names)}.")
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        corpus, folder = Path(scratch, "corpus"), Path(scratch, "files")
        corpus.mkdir()
        folder.mkdir()
        with atheris.instrument_imports(include=["tfio"]):
            target = importlib.import_module(f"{targets.__name__}.{sys.argv[1]}")
            for number, seed in enumerate(target.seeds()):  # which also imports what tfio loads on first use
                (corpus / str(number)).write_bytes(seed)
                target.consume(seed, folder)

        def consume(data: bytes) -> None:
            with targets.refusals():
                target.consume(data, folder)

        repeating = any(not argument.startswith("-") for argument in sys.argv[2:])
        atheris.Setup([sys.argv[0], *CAPS, *sys.argv[2:], *([] if repeating else [str(corpus)])], consume)
        atheris.Fuzz()


main()
