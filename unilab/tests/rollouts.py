"""PPO's learners on made-up rollouts, which one learner can replay from another."""

from unittest import mock

import torch

import unilab as ul
from unilab.distributed.ranks import Ranks
from unilab.envs import TorchEnvState
from unilab.training.algorithms.ppo.cpu_learner import CpuPpoLearner
from unilab.training.algorithms.ppo.learner import PpoLearner
from unilab.training.collection.collector import EnvFacts
from unilab.training.symmetry import SignedPermutation

FACTS = EnvFacts({"shared": 4, "actor": 6}, {"critic": 2, "shared": 4}, 3, 1, "cpu", 1, "")
SMALL = {"actor_hidden_dims": (16, 8), "critic_hidden_dims": (12,), "num_steps_per_env": 6}


class Mirrors:
    actions = SignedPermutation(torch.tensor([1, 0, 2]), torch.tensor([1.0, 1, -1]))

    @staticmethod
    def observations(groups):
        width = sum(FACTS.widths[group] for group in groups)
        return SignedPermutation(
            torch.arange(width).view(-1, 2).flip(1).flatten(), -torch.ones(width)
        )


def learner(kind, num_envs, ranks=None, threads=2, **settings):
    """Every learner with the same layers starts from the same weights."""
    torch.manual_seed(0)
    cfg = ul.PpoCfg(**SMALL | {"matrix_path": "fp32"} | settings)
    args = (
        cfg,
        FACTS,
        num_envs,
        torch.device("cpu"),
        ranks or Ranks(),
        Mirrors if cfg.symmetry else None,
    )
    return CpuPpoLearner(*args, num_threads=threads) if kind == "cpu" else PpoLearner(*args)


def observations(num_envs):
    return {group: 1 + 2 * torch.randn(num_envs, width) for group, width in FACTS.widths.items()}


@torch.no_grad()
def collect(learner):
    """Takes the learner up to its update. Returns the first observations, and each step."""
    num_envs, steps = learner.storage.num_envs, []
    first = obs = observations(num_envs)
    for step in range(learner.storage.num_transitions_per_env):
        action = learner.act(obs)
        reward = -(action - obs["shared"][:, :3] / 2).square().mean(1)
        terminated, time_outs = torch.rand(2, num_envs) < 0.2
        extras = {"final_obs": observations(num_envs)} if step % 2 else {}
        obs = observations(num_envs)
        steps.append((action, obs, reward, terminated, time_outs & bool(extras), extras))
        learner.record(TorchEnvState(*steps[-1][1:]))
    learner.compute_returns(obs)
    return first, steps


@torch.no_grad()
def replay(general, rollout):
    """Takes a general learner up to its update, as if it had sampled the rollout's actions."""
    obs, steps = rollout
    for action, *result in steps:
        with mock.patch.object(general.actor.distribution, "sample", return_value=action):
            general.act(obs)
        general.record(state := TorchEnvState(*result))
        obs = state.obs
    general.compute_returns(obs)


def side_by_side(parts):
    """One rollout with the environments of several."""
    if isinstance(parts[0], torch.Tensor):
        return torch.cat(parts)
    if isinstance(parts[0], dict):
        return {key: side_by_side([part[key] for part in parts]) for key in parts[0]}
    return [side_by_side(items) for items in zip(*parts, strict=True)]
