"""What commands show on a real terminal."""

import os
import re
import subprocess
import sys
import unicodedata

import numpy as np
import pytest

import tfio

pty = pytest.importorskip("pty")
termios = pytest.importorskip("termios")


def on_terminal(*arguments, columns=60):
    """The lines that `tfio ARGUMENTS` prints, without their colours."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    environment = {**os.environ, "COLUMNS": str(columns), "PYTHONUTF8": "1"}
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb", buffering=0) as terminal:
        command = [sys.executable, "-m", "tfio", *map(str, arguments)]
        subprocess.run(command, stdout=terminal, stderr=terminal, env=environment, check=True)
        terminal.write(b"\0")
        shown = b""
        while not shown.endswith(b"\0"):
            shown += screen.read(1 << 16)
    return re.sub(r"\x1b\[\d*m", "", shown[:-1].decode()).splitlines()


@pytest.mark.parametrize("name", ["block_1/attention/" * 6 + "kernel", "x" * 150, "注意力/" * 20 + "核"])
def test_long_names_fold_and_lose_nothing(tmp_path, name):
    tfio.save(tmp_path / "model", {name: np.ones(2, np.float32)})
    lines = on_terminal("inspect", tmp_path / "model")
    first = next(at for at, line in enumerate(lines) if line.startswith("name"))
    table = lines[first + 1 : lines.index("", first)]
    assert "".join(line.split()[0] for line in table) == name
    assert all(sum(1 + (unicodedata.east_asian_width(char) == "W") for char in line) <= 60 for line in table)


def test_verify_shows_a_progress_bar(tmp_path):
    tfio.save(tmp_path / "model", {"x": np.ones(2, np.float32)})
    assert any("B/s" in line for line in on_terminal("verify", tmp_path / "model"))
