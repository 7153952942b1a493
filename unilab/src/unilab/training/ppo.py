"""rsl-rl's PPO, bootstrapping from true final observations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor

from unilab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg, TorchEnvState
from unilab.errors import ConfigError
from unilab.training.cfg import PpoCfg

_PASSED_ON = (
    "num_learning_epochs",
    "num_mini_batches",
    "clip_param",
    "gamma",
    "lam",
    "value_loss_coef",
    "entropy_coef",
    "learning_rate",
    "schedule",
    "desired_kl",
    "max_grad_norm",
)


def critic_groups(cfg: PpoCfg, env: ManagerBasedRlEnvCfg) -> tuple[str, ...]:
    return cfg.critic_groups or (
        ("critic",) if env.observations.get("critic") else cfg.actor_groups
    )


def group_widths(env: ManagerBasedRlEnv, groups: Sequence[str]) -> dict[str, int]:
    """The width of each observation group that a network reads."""
    env.observation_manager.check_groups(groups)
    shapes = {group: env.observation_manager.group_obs_dim[group] for group in groups}
    for group, shape in shapes.items():
        if not isinstance(shape, tuple) or len(shape) != 1:
            raise ConfigError(
                f"PPO needs observation group '{group}' to be flat, but its shape is {shape}. Set"
                " concatenate_terms and flatten_history_dim to true."
            )
    return {group: shape[0] for group, shape in shapes.items()}


def build_actor(cfg: PpoCfg, widths: Mapping[str, int], num_actions: int) -> MLPModel:
    gaussian = {"class_name": "GaussianDistribution", "init_std": cfg.init_std, "std_type": "log"}
    return _network(cfg, widths, num_actions, cfg.actor_hidden_dims, gaussian)


def _network(
    cfg: PpoCfg, widths: Mapping[str, int], outputs: int, hidden: Sequence[int], distribution: Any
) -> MLPModel:
    network = MLPModel(
        {group: torch.zeros(1, width) for group, width in widths.items()},
        {"input": list(widths)},
        "input",
        outputs,
        hidden_dims=list(hidden),
        activation=cfg.activation,
        obs_normalization=cfg.obs_normalization,
        distribution_cfg=distribution,
    )
    # Torch's own weights leave the network nearly linear, and slow to learn products of inputs.
    # A small last layer starts the policy at the default pose, whatever it observes.
    *inner, last = (layer for layer in network.mlp if isinstance(layer, torch.nn.Linear))
    for layer in (*inner, last):
        gain = 2**0.5 if layer is not last else 0.01 if distribution else 0.3
        torch.nn.init.normal_(layer.weight, std=gain / layer.in_features**0.5)
        torch.nn.init.zeros_(layer.bias)
    return network


class PpoLearner(PPO):
    """At a time-out rsl-rl bootstraps from the state before the last. This uses the last."""

    def __init__(self, cfg: PpoCfg, env: ManagerBasedRlEnv, device: torch.device) -> None:
        self.actor_widths = group_widths(env, cfg.actor_groups)
        critic_widths = group_widths(env, critic_groups(cfg, env.cfg))
        self.num_actions = env.action_manager.total_action_dim
        if not self.num_actions:
            raise ConfigError("The task has no actions, so there is nothing to learn. Add one.")
        self._widths = self.actor_widths | critic_widths
        self._bootstraps = not env.cfg.is_finite_horizon
        rows, self.device = env.num_envs, str(device)
        blank = self.pack(
            {group: torch.zeros(rows, width) for group, width in self._widths.items()}
        )
        super().__init__(
            build_actor(cfg, self.actor_widths, self.num_actions),
            _network(cfg, critic_widths, 1, cfg.critic_hidden_dims, None),
            RolloutStorage(
                "rl", rows, cfg.num_steps_per_env, blank, [self.num_actions], self.device
            ),
            device=self.device,
            **{name: getattr(cfg, name) for name in _PASSED_ON},
        )
        groups = [{"params": network.parameters()} for network in (self.actor, self.critic)]
        self.optimizer = torch.optim.Adam(groups, lr=cfg.learning_rate, fused=True)
        if cfg.critic_learning_rate is not None:
            # rsl-rl gives every group the adaptive rate before each step.
            self.optimizer.register_step_pre_hook(
                lambda adam, *_: adam.param_groups[1].update(lr=cfg.critic_learning_rate)
            )

    def pack(self, obs: Mapping[str, Tensor]) -> TensorDict:
        """The groups that the networks read, on the learner's device."""
        groups = {group: obs[group].to(self.device) for group in self._widths}
        return TensorDict(groups, batch_size=[len(next(iter(groups.values())))])

    def record(self, state: TorchEnvState) -> TensorDict:
        """Stores the step that followed `act`, and returns its observations."""
        reward, obs = state.reward.to(self.device), self.pack(state.obs)
        if self._bootstraps and "final_obs" in state.extras:
            cut_off = (state.time_outs & ~state.terminated).to(self.device)
            # On a CPU, only the few rows that need a value get one. A GPU must not wait for them.
            rows = cut_off.nonzero().squeeze(1) if self.device == "cpu" else slice(None)
            final = {
                group: x.to(self.device)[rows] for group, x in state.extras["final_obs"].items()
            }
            reward = reward.clone()
            reward[rows] += torch.where(cut_off[rows], self.gamma * self.critic(final)[:, 0], 0)
        self.process_env_step(obs, reward, (state.terminated | state.time_outs).to(self.device), {})
        return obs
