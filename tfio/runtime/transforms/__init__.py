"""Transformations of functions: differentiation, vectorising, tracing and control flow."""
