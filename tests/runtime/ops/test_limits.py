"""Ops whose results can dwarf their inputs refuse an absurd size before they allocate it."""

import pytest

from tests.runtime.ops.table import case
from tfio.errors import ResourceExhaustedError

SIDE = 100_000

HUGE = [
    case("Fill", [SIDE, SIDE], 1.0),
    case("Range", 0.0, 1e10, 1.0),
    case("OneHot", [0] * 10, 2**30, 1.0, 0.0),
    case("Tile", [[1.0]], [SIDE, SIDE]),
    case("Pad", [[1.0]], [[0, SIDE], [0, SIDE]]),
    case("ScatterNd", [[0, 0]], [1.0], [SIDE, SIDE]),
    case("RandomUniform", [SIDE, SIDE], dtype="float32"),
    case("StatelessRandomNormal", [SIDE, SIDE], [1, 2]),
]


@pytest.mark.parametrize("case", HUGE, ids=lambda case: case.name)
def test_huge_result_is_refused(case):
    with pytest.raises(ResourceExhaustedError, match="past the limit"):
        case()
