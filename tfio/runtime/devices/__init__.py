"""Devices other than the CPU."""
