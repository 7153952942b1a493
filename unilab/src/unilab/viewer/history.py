"""The last seconds of every environment's rewards, observations and terminations."""

from __future__ import annotations

import collections
import itertools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from unilab.envs import ManagerBasedRlEnv

_SECONDS, _MOST_STEPS, _LISTED_ENDS = 5.0, 1000, 8


class End(NamedTuple):
    env_idx: int
    seconds: float
    episode_return: float
    causes: list[str]


class _Step(NamedTuple):
    rewards: Tensor
    fired: Tensor
    obs: dict[str, Any]


class History:
    """Call `record` after each step, before the environments that ended are reset.

    Attributes:
        causes: The termination terms, and then `diverged`.
        sums: Each reward term's total in each environment's episode, `(terms, num_envs)`.
        counts: The number of episodes that each cause has ended.
        ends: The latest ends, newest first.
    """

    def __init__(self, env: ManagerBasedRlEnv) -> None:
        self._env, self._count = env, 0
        length = min(_MOST_STEPS, max(2, round(_SECONDS / env.step_dt)))
        self._steps: collections.deque[_Step] = collections.deque(maxlen=length)
        self.causes = [*env.termination_manager.active_terms, "diverged"]
        self.sums = torch.zeros_like(env.reward_manager.step_rewards, device="cpu")
        self.counts = torch.zeros(len(self.causes), dtype=torch.long)
        self.ends: collections.deque[End] = collections.deque(maxlen=_LISTED_ENDS)
        self._ended: list[int] = []

    def record(self) -> None:
        env, terminations = self._env, self._env.termination_manager
        masks = [*map(terminations.get_term, terminations.active_terms), env.extras["diverged"]]
        rewards = env.reward_manager.step_rewards.to("cpu", copy=True)
        step = _Step(rewards, torch.stack(masks).cpu(), env.obs_buf)
        self._steps.append(step)
        self._count += 1
        self.sums[:, self._ended] = 0
        self.sums += rewards
        self.counts += step.fired.sum(1)
        self._ended = env.reset_buf.nonzero().flatten().tolist()
        for index in self._ended:
            seconds = env.episode_length_buf[index].item() * env.step_dt
            total = self.sums[:, index].sum().item()
            self.ends.appendleft(End(index, seconds, total, self.causes_in(index)))

    def causes_in(self, index: int) -> list[str]:
        """What ended an environment's episode in the last step."""
        return list(itertools.compress(self.causes, self._steps[-1].fired[:, index].tolist()))

    def __len__(self) -> int:
        return len(self._steps)

    def times(self) -> Tensor:
        """The seconds from the last restart to each step that is kept."""
        steps = torch.arange(self._count - len(self), self._count, dtype=torch.float64)
        return (steps + 1) * self._env.step_dt

    def rewards(self, index: int) -> Tensor:
        """Each term times its weight, `(terms, steps)`, with no factor of the step's duration."""
        values = torch.stack([step.rewards for step in self._steps])[..., index].T
        return values / self._env.step_dt if self._env.cfg.scale_rewards_by_dt else values

    def terminations(self, index: int) -> Tensor:
        """One where a cause ended the episode, `(causes, steps)`."""
        return torch.stack([step.fired for step in self._steps])[..., index].T

    def observations(self, index: int, group: str, term: str) -> Tensor:
        """The newest frame of a term, as its group gives it out, `(values, steps)`."""
        manager = self._env.observation_manager
        cfg, frames = manager.groups[group], [step.obs[group] for step in self._steps]
        if cfg.concatenate_terms:
            dim, shapes = cfg.concatenate_dim, manager.group_obs_term_dim[group]
            whole = torch.stack([frame[index] for frame in frames])
            parts = whole.split([shape[dim] for shape in shapes], dim + 1 if dim >= 0 else dim)
            values = parts[manager.active_terms[group].index(term)]
        else:
            values = torch.stack([frame[term][index] for frame in frames])
        return values.flatten(1)[:, -manager.get_pipeline(group, term).width :].T.cpu()
