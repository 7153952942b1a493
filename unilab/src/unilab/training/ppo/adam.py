"""Adam on all of a network's parameters as one vector, with no side effects."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from unilab.training.ppo.threads import without_gil
from unilab.training.symmetry import SymmetricWeights

_MOMENTS = ("exp_avg", "exp_avg_sq")


class AdamState(NamedTuple):
    weights: Tensor
    exp_avg: Tensor
    exp_avg_sq: Tensor
    step: Tensor


class FlatAdam:
    """Between updates, the state lives in the network and in Torch's optimizer."""

    def __init__(
        self,
        network: torch.nn.Module,
        optimizer: torch.optim.Adam,
        max_grad_norm: float,
        tie: SymmetricWeights | None,
    ) -> None:
        self._parameters, self._optimizer = list(network.parameters()), optimizer
        self._max_grad_norm, self._tie = max_grad_norm, tie
        for parameter in self._parameters:
            moments = {name: torch.zeros_like(parameter) for name in _MOMENTS}
            optimizer.state[parameter] = {"step": torch.tensor(0.0), **moments}
        state = self.read()
        gradient, rate = torch.ones_like(state.weights), torch.tensor(0.0)
        self._replay = without_gil(self._step, gradient, rate, *state)

    def weights(self) -> Tensor:
        return _flatten(self._parameters)

    def read(self) -> AdamState:
        """A copy."""
        stored = [self._optimizer.state[parameter] for parameter in self._parameters]
        mean, square = (_flatten([own[name] for own in stored]) for name in _MOMENTS)
        return AdamState(self.weights(), mean, square, stored[0]["step"].double())

    @torch.no_grad()
    def write(self, state: AdamState) -> None:
        sizes = [parameter.numel() for parameter in self._parameters]
        pieces = (x.split(sizes) for x in (state.weights, state.exp_avg, state.exp_avg_sq))
        for parameter, weights, *moments in zip(self._parameters, *pieces, strict=True):
            own = self._optimizer.state[parameter]
            parameter.copy_(weights.view_as(parameter))
            own["step"].copy_(state.step)
            for name, moment in zip(_MOMENTS, moments, strict=True):
                own[name].copy_(moment.view_as(parameter))

    def step(self, state: AdamState, gradient: Tensor, rate: Tensor) -> AdamState:
        """Makes the gradient symmetric if the weights are tied, clips it, and follows it."""
        return AdamState(*self._replay(gradient, rate, *state))

    def _step(self, gradient: Tensor, rate: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        weights, mean, square, step = state
        (beta1, beta2), eps = self._optimizer.defaults["betas"], self._optimizer.defaults["eps"]
        if tie := self._tie:
            gradient = gradient.addcmul(gradient.index_select(0, tie.index), tie.sign).div_(2)
        norm = gradient.dot(gradient).sqrt()
        gradient = gradient * (self._max_grad_norm / (norm + 1e-6)).clamp(max=1)
        mean, square = mean.lerp(gradient, 1 - beta1), square.lerp(gradient.square(), 1 - beta2)
        step = step + 1
        scale = (square / (1 - beta2**step)).sqrt_().add_(eps)
        return weights.addcdiv(mean * (-rate / (1 - beta1**step)), scale), mean, square, step


def _flatten(tensors: list[Tensor] | list[torch.nn.Parameter]) -> Tensor:
    return torch.cat([x.detach().flatten() for x in tensors])
