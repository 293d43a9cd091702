"""The built-in passes. Each takes a graph and gives one that computes the same."""
