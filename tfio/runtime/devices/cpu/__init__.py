"""Compiled plans for the CPU. Only `threads` and `planning` can be imported without llvmlite."""
