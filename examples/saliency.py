"""Asks a SavedModel which of its inputs its answers depend on: the gradient of the winning score at each point."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from tfio import runtime as rt

MODEL = Path(__file__).parent / "spirals" / "saved_model"
POINTS = np.array([[0.5, 0.1], [-0.3, 0.6], [0.05, -0.2]], np.float32)


def saliency(serve: Callable[..., dict[str, rt.Tensor]], points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest arm for each point, and the gradient of its log-probability."""
    x = rt.constant(points)
    with rt.GradientTape() as tape:
        tape.watch(x)
        probabilities = serve(points=x)["arm"]
        score = rt.math.log(rt.reduce_max(probabilities, axis=1))
    return rt.argmax(probabilities, axis=1).numpy(), tape.gradient(score, x).numpy()


def main() -> None:
    arms, gradients = saliency(rt.load(MODEL).signatures["serving_default"], POINTS)
    for point, arm, (by_x, by_y) in zip(POINTS, arms, gradients, strict=True):
        print(f"{point} is on arm {arm}; its score changes by {by_x:+.3f} along x and {by_y:+.3f} along y")


if __name__ == "__main__":
    main()
