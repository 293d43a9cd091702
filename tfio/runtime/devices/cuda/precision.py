"""How exactly a GPU computes with float32."""

from tfio.errors import FailedPreconditionError, InvalidArgumentError
from tfio.runtime.devices.cuda import TUNED

PRECISIONS = ("float32", "tf32", "float16", "bfloat16")

_precision = "float32"


def set_gpu_precision(precision: str) -> None:
    """Trade accuracy for speed in float32 work on GPUs. Tensors keep their types, and sums stay float32.

    "float32", the default, trades nothing. "tf32" rounds the inputs of products and convolutions to 10 bits of
    mantissa. "float16" and "bfloat16" do that in eager ops, and in functions and loaded models they also keep weights
    and activations in that type.
    """
    global _precision
    if precision not in PRECISIONS:
        raise InvalidArgumentError(f"the GPU precision is one of {', '.join(PRECISIONS)}, not {precision!r}")
    if precision != "float32" and not TUNED:
        raise FailedPreconditionError(f"{precision} needs the tuned GPU path; start Python with TFIO_GPU_TUNED=1")
    _precision = precision


def get_gpu_precision() -> str:
    return _precision


def allows_tf32() -> bool:
    return _precision != "float32"
