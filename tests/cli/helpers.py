"""Running the command line inside the test's process."""

import json

from click.testing import CliRunner

from tfio.cli import app


def run(*arguments, code=0):
    """Run `tfio ARGUMENTS`, check its exit code and return click's result, which has `stdout` and `stderr`."""
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], prog_name="tfio")
    assert result.exit_code == code, result.output
    return result


def run_json(*arguments, code=0):
    return json.loads(run(*arguments, "--json", code=code).stdout)
