"""Ops on strings, which are object arrays of bytes and stay on the host."""
