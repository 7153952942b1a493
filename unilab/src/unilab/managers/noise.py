"""Noise on observations."""

from __future__ import annotations

import abc
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from torch import Tensor

from unilab.config import Cfg, Finite, NonNegative
from unilab.errors import ConfigError

if TYPE_CHECKING:
    from unilab.envs import ManagerRng


@dataclass(kw_only=True)
class NoiseCfg(Cfg, abc.ABC):
    operation: Literal["add", "scale", "abs"] = "add"
    """How a draw combines with the value. `abs` replaces it."""

    @abc.abstractmethod
    def draw(self, like: Tensor, rng: ManagerRng) -> Tensor:
        """A new tensor of noise, in the shape of `like`."""

    def apply(self, data: Tensor, rng: ManagerRng) -> Tensor:
        noise = self.draw(data, rng)
        if self.operation == "abs":
            return noise
        return noise.add_(data) if self.operation == "add" else noise.mul_(data)


@dataclass(kw_only=True)
class UniformNoiseCfg(NoiseCfg):
    n_min: Finite = -1.0
    n_max: Finite = 1.0

    def validate(self) -> None:
        if self.n_min > self.n_max:
            raise ConfigError(f"The range from {self.n_min} to {self.n_max} is empty. Swap them.")

    def draw(self, like: Tensor, rng: ManagerRng) -> Tensor:
        return rng.uniform(self.n_min, self.n_max, like.shape[1:])


@dataclass(kw_only=True)
class GaussianNoiseCfg(NoiseCfg):
    mean: Finite = 0.0
    std: NonNegative = 1.0

    def draw(self, like: Tensor, rng: ManagerRng) -> Tensor:
        return rng.normal(self.mean, self.std, like.shape[1:])


@dataclass(kw_only=True)
class ConstantNoiseCfg(NoiseCfg):
    bias: Finite = 0.0

    def draw(self, like: Tensor, rng: ManagerRng) -> Tensor:
        return like.new_full(like.shape, self.bias)


@dataclass(kw_only=True)
class NoiseModelWithAdditiveBiasCfg(Cfg):
    """Fresh noise at every step, plus a bias that is drawn once for each episode."""

    noise_cfg: NoiseCfg
    bias_noise_cfg: NoiseCfg
    sample_bias_per_component: bool = True
