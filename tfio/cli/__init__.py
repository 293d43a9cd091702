"""The `tfio` command. It holds no logic that Python users cannot reach."""

from tfio.cli.app import app

__all__ = ["app", "main"]


def main() -> None:
    app(prog_name="tfio")
