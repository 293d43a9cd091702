"""Ops on records and vocabularies: lookup tables, examples and feature crosses."""
