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
    """By group. A row that ended shows the first observation of its next episode."""
    reward: Tensor
    terminated: Tensor
    """Rows that failed."""
    time_outs: Tensor
    """Rows that were cut off. One that also failed counts as a failure."""
    extras: dict[str, Any]
    """`log`: scalars by name. `diverged`: a mask. `final_obs`: see `final_observation_groups`."""


class TorchEnv(abc.ABC):
    """`num_envs` rows that step together, with every tensor on `device`."""

    num_envs: int
    device: torch.device

    @abc.abstractmethod
    def reset(
        self, *, seed: int | None = None, env_ids: Rows = None, options: None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Starts an episode on the rows, and returns observations and extras."""

    @abc.abstractmethod
    def step(self, action: Tensor) -> TorchEnvState: ...

    @abc.abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
