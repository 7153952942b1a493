"""What PPO and distillation share: an actor, its rollouts, and the memory of recurrent models."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import torch
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor

from unilab.distributed.ranks import Ranks
from unilab.distributed.shared_memory import available_bytes
from unilab.errors import ConfigError
from unilab.runs.cfg import OnPolicyCfg
from unilab.training.algorithms.networks import blank_groups, build_actor, require_subclass
from unilab.training.collection.collector import EnvFacts
from unilab.training.reporting import Figures
from unilab.training.trainer import Trainer, torch_threads

Observations = Mapping[str, Tensor]


class OnPolicyLearner:
    """An iteration calls `act` and `record` for each step, `compute_returns`, and `update`."""

    critic: Any = None

    def __init__(
        self,
        cfg: OnPolicyCfg,
        facts: EnvFacts,
        num_envs: int,
        device: torch.device,
        ranks: Ranks,
        storage_type: str,
    ) -> None:
        if cfg.cnn is not None and not facts.images:
            raise ConfigError(
                "'algo.cnn' has no effect, since no network reads an image: a group of shape"
                " (channels, height, width). Add one to algo.actor_groups."
            )
        self._cfg, self._ranks, self._widths, self.device = cfg, ranks, facts.widths, str(device)
        actor = build_actor(cfg, facts.actor_widths, facts.num_actions, facts.images)
        self.actor = actor.to(device)
        blank = blank_groups(facts.widths, facts.images, num_envs)
        steps, actions = cfg.num_steps_per_env, [facts.num_actions]
        self.storage = RolloutStorage(storage_type, num_envs, steps, blank, actions, self.device)

    def pack(self, obs: Observations) -> TensorDict:
        """The groups that the networks read, on the learner's device."""
        groups = {group: obs[group].to(self.device) for group in self._widths}
        return TensorDict(groups, batch_size=[len(next(iter(groups.values())))])

    def clip(self, actions: Tensor) -> Tensor:
        """What the environment gets. The learner keeps the sample that it drew."""
        limit = self._cfg.clip_actions
        return actions if limit is None else actions.clamp(-limit, limit)

    def networks(self) -> dict[str, Any]:
        return {"actor": self.actor} | ({} if self.critic is None else {"critic": self.critic})

    def share_weights(self) -> None:
        """Gives every rank the networks of the first."""
        if self._ranks.size > 1:
            for network in self.networks().values():
                for value in network.state_dict().values():
                    torch.distributed.broadcast(value, src=0)

    def memory(self) -> dict[str, Any]:
        """The state that it keeps for each environment, which is a rank's own."""
        return {name: network.get_hidden_state() for name, network in self._recurrent().items()}

    def load_memory(self, memory: Mapping[str, Any]) -> None:
        for name, network in self._recurrent().items():
            state = memory[name]
            parts = [x.to(self.device, copy=True) for x in hidden_parts(state)]
            network.reset(hidden_state=tuple(parts) if isinstance(state, tuple) else parts[0])

    def close(self) -> None:
        """Ends any threads."""

    def _recurrent(self) -> dict[str, Any]:
        return {n: net for n, net in self.networks().items() if getattr(net, "is_recurrent", False)}


def hidden_parts(state: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """The tensors of a GRU's or an LSTM's state, each `(layers, num_envs, width)`."""
    return state if isinstance(state, tuple) else (state,)


def with_own_algorithm(ours: type, base: type, cfg: OnPolicyCfg) -> type:
    """`ours`, whose calls to rsl-rl's `base` go to the user's subclass of that, if there is one."""
    if cfg.algorithm is None:
        return ours
    return type(ours.__name__, (ours, require_subclass(cfg.algorithm, base, "algo.algorithm")), {})


def start_algorithm(init: Any, cfg: OnPolicyCfg, *parts: Any, **settings: Any) -> None:
    """Calls the constructor of rsl-rl's algorithm, or of the user's with its `params`."""
    if cfg.algorithm is None:
        init(*parts, **settings)
        return
    for key in cfg.algorithm.params.keys() & settings.keys():
        raise ConfigError(f"'algo.algorithm.params.{key}' is set from the config. Leave it out.")
    try:
        init(*parts, **settings, **cfg.algorithm.params)
    except TypeError as error:
        raise ConfigError(f"'algo.algorithm' cannot be built: {error}") from error


class OnPolicyTrainer(Trainer):
    """An iteration is a rollout, and then an update."""

    _update_threads = 1
    """Torch's threads during an update."""

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.learner.load_memory(state.get("memory", {}))

    def close(self) -> None:
        self.learner.close()
        super().close()

    def _require_room(self, device: torch.device, width: int, num_actions: int) -> None:
        """Counts the rollout, what an update holds of it, and the weights with Adam's state."""
        algo, samples = self.cfg.algo, self.cfg.samples_per_iteration
        floats, units = samples * (width + 3 * num_actions + 5), 0
        for role in ("actor", "critic"):
            hidden, rnn = (getattr(algo, f"{role}_{key}", None) for key in ("hidden_dims", "rnn"))
            floats += 4 * sum(a * b for a, b in itertools.pairwise(hidden or ()))
            units += sum(hidden or ())
            if rnn is not None:  # The state at each step, and the matrices of three gates.
                floats += rnn.num_layers * rnn.hidden_dim * (samples + 4 * 3 * rnn.hidden_dim)
        if device.type == "cpu":
            floats += samples * width  # The shuffled copy.
        else:
            batches = getattr(algo, "num_mini_batches", algo.num_steps_per_env)
            floats += samples // batches * units  # The activations of a batch.
        if device.type == "cuda":
            room = torch.cuda.get_device_properties(device).total_memory
        else:
            room = available_bytes() // self.ranks.local_size
        if 4 * floats > room:
            raise ConfigError(
                f"An iteration of {samples:,} samples takes at least {4 * floats / 1e9:,.1f} GB,"
                f" and '{device}' has {room / 1e9:,.1f} GB for it. Lower env.scene.num_envs,"
                " algo.num_steps_per_env or the hidden sizes."
            )

    def _memory(self) -> dict[str, Any]:
        return dict(self.learner.memory())

    def _iterate(self) -> tuple[Figures, Figures]:
        collector, learner = self.collector, self.learner
        # The engine's threads need every core, and these tensors are too small to share out.
        with torch_threads(1), torch.no_grad():
            obs = collector.env.obs_buf
            for _ in range(self.cfg.algo.num_steps_per_env):
                state = collector.step(learner.clip(learner.act(obs)))
                learner.record(state)
                obs = state.obs
            learner.compute_returns(obs)
        with torch_threads(self._update_threads):
            losses, figures = learner.update()
        return losses, figures


def require_reduction(was_reduced: bool) -> None:
    if not was_reduced:
        raise ConfigError(
            "The update() of 'algo.algorithm' must call self.reduce_parameters() after backward(),"
            " as rsl-rl's does. That call sets the learning rate, and joins the ranks."
        )
