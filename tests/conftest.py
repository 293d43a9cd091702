"""Fixtures that the whole suite shares: the TensorFlow oracle and the corpus of real files."""

import importlib.util
import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent
CORPUS = Path(os.environ.get("TFIO_CORPUS", ROOT.parent / "shared" / "corpus"))

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["TFIO_CONFIG"] = ""  # a developer's own settings must not reach the tests
os.environ.setdefault("TFIO_KERNEL_CACHE", "")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # left alone, TensorFlow picks its kernels, and answers, by the processor
os.environ["PYTHONPATH"] = str(ROOT)  # subprocesses must test this checkout, wherever they start

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "corpus(*kinds): runs once for each corpus case of these kinds, as `case`")


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("corpus")
    if marker is None:
        return
    if not CORPUS.is_dir():
        skip = pytest.mark.skip(reason=f"no corpus at {CORPUS}; set TFIO_CORPUS")
        metafunc.parametrize("case", [pytest.param(None, marks=skip)])
        return
    cases = [case for case in json.loads((CORPUS / "cases.json").read_bytes()) if case["kind"] in marker.args]
    for case in cases:
        case["folder"] = CORPUS / case["name"]
        case["path"] = f"{CORPUS}/{case['path']}"  # text, since a trailing slash matters
        case["expected"] = json.loads((case["folder"] / "expected.json").read_bytes())
    metafunc.parametrize("case", cases, ids=[case["name"] for case in cases])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "tf" in item.fixturenames:
            item.add_marker(pytest.mark.oracle)


@pytest.fixture(scope="session")
def tf():
    """Live TensorFlow. A test that asks for it is an oracle test."""
    if importlib.util.find_spec("tensorflow") is None:
        pytest.skip("TensorFlow is not installed; install the [oracle] extra")
    return importlib.import_module("tensorflow")


@pytest.fixture(scope="session")
def corpus():
    """The corpus folder."""
    if not CORPUS.is_dir():
        pytest.skip(f"no corpus at {CORPUS}; set TFIO_CORPUS")
    return CORPUS
