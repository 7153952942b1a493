"""What a learner needs of an environment."""

from __future__ import annotations

import abc
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from unisim import Rows


class TorchEnvState(NamedTuple):
    """The result of a step. Its tensors are the caller's to keep."""

    obs: dict[str, Any]
    """The observations by group. An environment that ended shows the first of its next episode."""
    reward: Tensor
    """The reward, `(num_envs,)`."""
    terminated: Tensor
    """Which environments failed, as a bool `(num_envs,)`."""
    time_outs: Tensor
    """Which environments were truncated. One that also failed counts as a failure."""
    extras: dict[str, Any]
    """`log` has scalars by name, and `diverged` is a mask.

    `final_observation_groups` adds `final_obs`.
    """


class TorchEnv(abc.ABC):
    """What a learner needs of a batch of environments that step together."""

    num_envs: int
    """The number of environments, which is the first dimension of every tensor."""
    device: torch.device
    """The device of every tensor."""

    @abc.abstractmethod
    def reset(
        self, *, seed: int | None = None, env_ids: Rows = None, options: None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Starts an episode in `env_ids`, and returns observations and extras."""

    @abc.abstractmethod
    def step(self, action: Tensor) -> TorchEnvState:
        """Applies a `(num_envs, action_dim)` action for one control step."""

    @abc.abstractmethod
    def close(self) -> None:
        """Frees the physics engine."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
