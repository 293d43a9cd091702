import pytest

from tfio import runtime as rt


@pytest.fixture
def user_ops():
    """Forget the ops that a test defines."""
    before = set(vars(rt.raw_ops))
    yield
    for name in set(vars(rt.raw_ops)) - before:
        delattr(rt.raw_ops, name)
