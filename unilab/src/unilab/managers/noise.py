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
    """The base of the kinds of observation noise."""

    operation: Literal["add", "scale", "abs"] = "add"
    """Whether a sample of noise is added to the value, multiplies it, or replaces it (`abs`)."""

    @abc.abstractmethod
    def draw(self, like: Tensor, rng: ManagerRng) -> Tensor:
        """Samples a new tensor of noise with the shape of `like`."""

    def apply(self, data: Tensor, rng: ManagerRng) -> Tensor:
        noise = self.draw(data, rng)
        if self.operation == "abs":
            return noise
        return noise.add_(data) if self.operation == "add" else noise.mul_(data)


@dataclass(kw_only=True)
class UniformNoiseCfg(NoiseCfg):
    """Noise from a uniform distribution."""

    n_min: Finite = -1.0
    """The lower bound of the noise."""
    n_max: Finite = 1.0
    """The upper bound of the noise."""

    def validate(self) -> None:
        if self.n_min > self.n_max:
            raise ConfigError(f"The range from {self.n_min} to {self.n_max} is empty. Swap them.")

    def draw(self, like: Tensor, rng: ManagerRng) -> Tensor:
        return rng.uniform(self.n_min, self.n_max, like.shape[1:])


@dataclass(kw_only=True)
class GaussianNoiseCfg(NoiseCfg):
    """Noise from a Gaussian distribution."""

    mean: Finite = 0.0
    """The mean of the noise."""
    std: NonNegative = 1.0
    """The standard deviation of the noise."""

    def draw(self, like: Tensor, rng: ManagerRng) -> Tensor:
        return rng.normal(self.mean, self.std, like.shape[1:])


@dataclass(kw_only=True)
class ConstantNoiseCfg(NoiseCfg):
    """Noise that always has the same value."""

    bias: Finite = 0.0
    """The value of the noise."""

    def draw(self, like: Tensor, rng: ManagerRng) -> Tensor:
        return like.new_full(like.shape, self.bias)


@dataclass(kw_only=True)
class NoiseModelWithAdditiveBiasCfg(Cfg):
    """New noise at every step, plus a bias that is sampled once for each episode."""

    noise_cfg: NoiseCfg
    """The noise that is sampled at every step."""
    bias_noise_cfg: NoiseCfg
    """The distribution of the bias, which is always added."""
    sample_bias_per_component: bool = True
    """Sample a bias for each component of the term. If false, all components share one."""
