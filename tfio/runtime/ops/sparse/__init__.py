"""Ops on sparse and ragged tensors, which graphs pass around as their component tensors."""
