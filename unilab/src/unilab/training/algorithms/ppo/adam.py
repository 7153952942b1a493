"""Adam on all of a network's parameters as one vector, stored as `torch.optim.Adam` stores it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from unilab.training.algorithms.ppo.threads import without_gil
from unilab.training.symmetry import SymmetricWeights

_BETAS, _EPS = (0.9, 0.999), 1e-8
_TORCH_SETTINGS = {
    "betas": _BETAS,
    "eps": _EPS,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
    "foreach": None,
    "capturable": False,
    "differentiable": False,
    "fused": True,
    "decoupled_weight_decay": False,
}


class AdamState(NamedTuple):
    weights: Tensor
    exp_avg: Tensor
    exp_avg_sq: Tensor
    step: Tensor


class FlatAdam:
    """An update is `read`, then steps that change nothing but return a new state, then `write`."""

    def __init__(
        self, network: torch.nn.Module, max_grad_norm: float, tie: SymmetricWeights | None
    ) -> None:
        self.parameters = list(network.parameters())
        self._max_grad_norm, self._tie = max_grad_norm, tie
        weights = self.weights()
        zeros = torch.zeros_like(weights), torch.zeros_like(weights)
        self._state = AdamState(weights, *zeros, torch.tensor(0.0).double())
        gradient, rate = torch.ones_like(weights), torch.tensor(0.0)
        self._replay = without_gil(self._step, gradient, rate, *self._state)

    def weights(self) -> Tensor:
        """A copy of the network's."""
        return _flatten(self.parameters)

    def read(self) -> AdamState:
        return self._state._replace(weights=self.weights())

    def write(self, state: AdamState) -> None:
        self._state = state
        for parameter, weights in zip(self.parameters, self._unflatten(state.weights), strict=True):
            parameter.detach().copy_(weights)

    def step(self, state: AdamState, gradient: Tensor, rate: Tensor) -> AdamState:
        """Makes the gradient symmetric if the weights are tied, clips it, and follows it."""
        return AdamState(*self._replay(gradient, rate, *state))

    def save(self) -> list[dict[str, Tensor]]:
        """The state of each parameter."""
        _, means, squares, step = self._state
        pairs = zip(self._unflatten(means), self._unflatten(squares), strict=True)
        return [{"step": step.float(), "exp_avg": m, "exp_avg_sq": s} for m, s in pairs]

    def load(self, stored: Sequence[dict[str, Tensor]]) -> None:
        moments = [[own[name] for own in stored] for name in ("exp_avg", "exp_avg_sq")]
        shapes = [parameter.shape for parameter in self.parameters]
        if any([x.shape for x in moment] != shapes for moment in moments):
            raise ValueError("Adam's state has other shapes than the network")
        means, squares = map(_flatten, moments)
        self._state = AdamState(self.weights(), means, squares, stored[0]["step"].double())

    def _unflatten(self, vector: Tensor) -> list[Tensor]:
        pieces = vector.split([parameter.numel() for parameter in self.parameters])
        return [piece.view_as(like) for piece, like in zip(pieces, self.parameters, strict=True)]

    def _step(self, gradient: Tensor, rate: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        weights, mean, square, step = state
        beta1, beta2 = _BETAS
        if tie := self._tie:
            gradient = gradient.addcmul(gradient.index_select(0, tie.index), tie.sign).div_(2)
        norm = gradient.dot(gradient).sqrt()
        gradient = gradient * (self._max_grad_norm / (norm + 1e-6)).clamp(max=1)
        mean, square = mean.lerp(gradient, 1 - beta1), square.lerp(gradient.square(), 1 - beta2)
        step = step + 1
        scale = (square / (1 - beta2**step)).sqrt_().add_(_EPS)
        return weights.addcdiv(mean * (-rate / (1 - beta1**step)), scale), mean, square, step


def save_adams(adams: Sequence[FlatAdam], rates: Sequence[float]) -> dict[str, Any]:
    """The `state_dict` of a `torch.optim.Adam` that has a group of parameters for each."""
    states: list[dict[str, Tensor]] = []
    groups = []
    for adam, rate in zip(adams, rates, strict=True):
        ids = list(range(len(states), len(states) + len(adam.parameters)))
        groups.append({"lr": rate, **_TORCH_SETTINGS, "params": ids})
        states += adam.save()
    return {"state": dict(enumerate(states)), "param_groups": groups}


def load_adams(adams: Sequence[FlatAdam], stored: dict[str, Any]) -> list[float]:
    """Undoes `save_adams`, and returns the rates."""
    for adam, group in zip(adams, stored["param_groups"], strict=True):
        adam.load([stored["state"][index] for index in group["params"]])
    return [group["lr"] for group in stored["param_groups"]]


def _flatten(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([x.detach().flatten() for x in tensors])
