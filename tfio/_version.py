"""The version, where the lowest layers can read it without importing the whole package."""

__version__ = "0.1.0"
