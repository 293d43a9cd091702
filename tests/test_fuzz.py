"""The fuzz targets take their own seeds, so that they do not go stale between runs of atheris."""

import importlib
import pkgutil

import pytest

from fuzz import targets


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(targets.__path__)])
def test_seeds_are_read_and_cut_ones_are_read_or_refused(name, tmp_path):
    target = importlib.import_module(f"{targets.__name__}.{name}")
    for seed in target.seeds():
        target.consume(seed, tmp_path)
        with targets.refusals():
            target.consume(seed[: len(seed) // 2], tmp_path)
