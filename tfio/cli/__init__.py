"""The `tfio` command. It holds no logic that Python users cannot reach."""

import gc

from tfio.cli.app import app

__all__ = ["app", "main"]


def main() -> None:
    try:
        app(prog_name="tfio")
    finally:
        gc.freeze()  # or the collections at exit add a tenth to a short command
