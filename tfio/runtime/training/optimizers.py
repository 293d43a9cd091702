"""Optimizers. Their arithmetic and their attributes' names are those of Keras 3, so each restores the other's state."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tfio import dtypes
from tfio.errors import InvalidArgumentError
from tfio.runtime.core import Tensor, ops
from tfio.runtime.core.convert import convert
from tfio.runtime.training.module import Module
from tfio.runtime.variables import Variable


class Optimizer(Module):
    """Updates variables from their gradients. A subclass supplies `_update`, and `_add_slots` if it keeps state."""

    _walk_last = True

    def __init__(self, learning_rate: float) -> None:
        self._iterations = Variable(np.int64(0), trainable=False, name="iteration")
        self._learning_rate = Variable(np.float32(learning_rate), trainable=False, name="learning_rate")
        self._trainable_variables: list[Variable] = []
        self._positions: dict[Variable, int] = {}

    @property
    def iterations(self) -> Variable:
        """The number of steps taken."""
        return self._iterations

    @property
    def learning_rate(self) -> Variable:
        return self._learning_rate

    @learning_rate.setter
    def learning_rate(self, value: Any) -> None:
        self._learning_rate.assign(value)

    @property
    def variables(self) -> list[Variable]:
        """The optimizer's own state."""
        return [variable for variable in super().variables if variable not in self._positions]

    @property
    def built(self) -> bool:
        return bool(self._positions)

    def build(self, variables: Sequence[Variable]) -> None:
        """Make the state for all the variables that will be trained. The first step does this if need be."""
        if not self.built:
            self._trainable_variables = list(variables)
            self._positions = {variable: position for position, variable in enumerate(variables)}
            for variable in variables:
                self._add_slots(variable)

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Variable]]) -> None:
        """Take one step. Variables whose gradient is None stay as they are."""
        pairs = list(grads_and_vars)
        if all(gradient is None for gradient, _ in pairs):
            raise InvalidArgumentError("no variable has a gradient; was the loss computed inside the tape's block?")
        self.build([variable for _, variable in pairs])
        if strangers := [variable for _, variable in pairs if variable not in self._positions]:
            raise InvalidArgumentError(f"this optimizer was built without {strangers[0]!r}; call build with them all")
        self._iterations.assign_add(1)
        rate = self._step_size()
        for gradient, variable in pairs:
            if gradient is not None:
                own_rate = rate if rate.dtype is variable.dtype else ops.Cast(rate, DstT=variable.dtype)
                self._update(variable, convert(gradient, variable.dtype), own_rate, self._positions[variable])

    def apply(self, grads: Iterable[Any], trainable_variables: Sequence[Variable] | None = None) -> None:
        """`apply_gradients`, by default for the variables that the optimizer was built with."""
        self.apply_gradients(zip(grads, trainable_variables or self._trainable_variables, strict=True))

    def _add_slots(self, variable: Variable) -> None:
        pass

    def _step_size(self) -> Tensor:
        return self._learning_rate.read_value()

    def _update(self, variable: Variable, gradient: Tensor, rate: Tensor, position: int) -> None:
        raise NotImplementedError


def _slot(variable: Variable, name: str) -> Variable:
    """Zeros like `variable`, on its device."""
    return Variable(ops.ZerosLike(variable), trainable=False, name=f"{variable.name}_{name}")


class SGD(Optimizer):
    """Gradient descent, optionally with momentum."""

    def __init__(self, learning_rate: float = 0.01, momentum: float = 0.0, nesterov: bool = False) -> None:
        super().__init__(learning_rate)
        self.momentum = momentum
        self.nesterov = nesterov
        self.momentums: list[Variable] = []

    def _add_slots(self, variable: Variable) -> None:
        if self.momentum:
            self.momentums.append(_slot(variable, "momentum"))

    def _update(self, variable: Variable, gradient: Tensor, rate: Tensor, position: int) -> None:
        descent = gradient * rate
        if not self.momentum:
            variable.assign_sub(descent)
            return
        velocity = self.momentums[position] * self.momentum - descent
        self.momentums[position].assign(velocity)
        variable.assign_add(velocity * self.momentum - descent if self.nesterov else velocity)


class Adam(Optimizer):
    """Gradient descent scaled by running averages of the gradient and of its square."""

    def __init__(
        self, learning_rate: float = 0.001, beta_1: float = 0.9, beta_2: float = 0.999, epsilon: float = 1e-7
    ) -> None:
        super().__init__(learning_rate)
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self._momentums: list[Variable] = []
        self._velocities: list[Variable] = []

    def _add_slots(self, variable: Variable) -> None:
        self._momentums.append(_slot(variable, "momentum"))
        self._velocities.append(_slot(variable, "velocity"))

    def _step_size(self) -> Tensor:
        """The learning rate, corrected for both averages having started at zero."""
        step = ops.Cast(self._iterations, DstT=dtypes.float32)
        return self._learning_rate * ops.Sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)

    def _update(self, variable: Variable, gradient: Tensor, rate: Tensor, position: int) -> None:
        mean, square = self._momentums[position], self._velocities[position]
        mean.assign_add((gradient - mean) * (1 - self.beta_1))
        square.assign_add((gradient * gradient - square) * (1 - self.beta_2))
        variable.assign_sub(mean * rate / (ops.Sqrt(square) + self.epsilon))
