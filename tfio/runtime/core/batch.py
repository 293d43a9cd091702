"""What an op's batching rule works with."""

from typing import NamedTuple

from tfio.runtime.core.registry import ops
from tfio.runtime.core.spec import Spec
from tfio.runtime.core.tensor import Tensor


class Batch:
    """The examples of one `vectorized_map`.

    A rule's inputs have the shapes of one example. It applies ops to their `stack`s, and gives outputs with the
    examples along a new first axis. It may wrap an output in `Unbatched`, or give `NotImplemented` to get a loop.
    An op is always looped over if one of its `Host` inputs varies.
    """

    def __init__(self, size: int | Tensor) -> None:
        self.size = size

    def varies(self, x: Tensor) -> bool:
        """Whether `x` can differ between examples."""
        return isinstance(x, BatchedTensor) and x.batch is self

    def stack(self, x: Tensor) -> Tensor:
        """The value of `x` for every example, along a new first axis."""
        if isinstance(x, BatchedTensor) and x.batch is self:
            return x.stacked
        return ops.BroadcastTo(x, ops.ConcatV2([[self.size], ops.Shape(x)], 0))


class BatchedTensor(Tensor):
    """One example's view of a tensor that holds them all."""

    def __init__(self, stacked: Tensor, batch: Batch) -> None:
        super().__init__(Spec(stacked.dtype, None if stacked.shape is None else stacked.shape[1:]))
        self.stacked = stacked
        self.batch = batch


class Unbatched(NamedTuple):
    """An output that is the same for every example, and so has no batch axis."""

    tensor: Tensor
