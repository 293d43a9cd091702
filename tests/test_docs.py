"""Runs the examples in the docs, and checks their links.

The blocks of a page run in order, in one namespace, in a scratch folder that holds a copy of examples/. `python`
blocks run whole; of `console` blocks, the `$ tfio` lines run. Put `<!-- not run: WHY -->` on the line before a block
that needs a server or a GPU, and `# exits 1` after a command that should.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^(<!-- not run.*?-->\n)?```([\w-]*)\n(.*?)^```", re.MULTILINE | re.DOTALL)

# In a process of its own, since examples register filesystems, formats and ops.
RUNNER = """
import ast, sys
from tests.cli.helpers import run
namespace = {"__name__": "__main__"}
for step in ast.literal_eval(sys.stdin.read()):
    if isinstance(step, str):
        exec(compile(step, sys.argv[1], "exec"), namespace)
    else:
        run(*step[0], code=step[1])
"""


def steps(text):
    """Python source, padded so that tracebacks give the page's line numbers, or a command's arguments and exit code."""
    for match in BLOCK.finditer(text):
        skipped, language, body = match.groups()
        if language == "python" and not skipped:
            yield "\n" * text.count("\n", 0, match.start(3)) + body
        elif language == "console" and not skipped:
            for command in re.findall(r"^\$ tfio (.*)", body.replace("\\\n", " "), re.MULTILINE):
                code = re.search(r"# exits (\d)", command)
                yield shlex.split(command, comments=True), int(code[1]) if code else 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    if "```shell-session" in page.read_text("utf-8"):
        pytest.skip("tests/cli/test_guides.py follows it in a shell")
    examples = list(steps(page.read_text("utf-8")))
    if not examples:
        pytest.skip("the page has no examples to run")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    command = [sys.executable, "-c", RUNNER, page]
    result = subprocess.run(command, input=ascii(examples), cwd=tmp_path, capture_output=True, text=True)
    if missing := re.search(r"Install tfio with its \[\w+\] extra", result.stderr):
        pytest.skip(missing[0])
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
