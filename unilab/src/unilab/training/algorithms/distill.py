"""Distillation: a student acts, and learns the actions that a trained policy would have taken."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from rsl_rl.algorithms import Distillation
from torch import Tensor

from unilab.config import structure, unstructure
from unilab.distributed.placement import learner_threads
from unilab.distributed.ranks import Ranks
from unilab.envs import TorchEnvState
from unilab.runs.cfg import AlgoCfg, DistillCfg, RunCfg
from unilab.runs.code import importing
from unilab.runs.devices import Placement
from unilab.training.algorithms import load_actor
from unilab.training.algorithms.on_policy import (
    Observations,
    OnPolicyLearner,
    OnPolicyTrainer,
    require_reduction,
    start_algorithm,
    with_own_algorithm,
)
from unilab.training.collection.collector import Collector, EnvFacts
from unilab.training.reporting import Figures

Pieces = Mapping[str, Sequence[tuple[str, int, int | None]]]
"""For each group that the teacher reads: the groups and columns of this task that make it up."""

_PASSED_ON = (
    "num_learning_epochs",
    "gradient_length",
    "learning_rate",
    "max_grad_norm",
    "loss_type",
)


class Teacher(torch.nn.Module):
    """Another run's policy, on the observations of this task. It is empty until `take`."""

    is_recurrent = False

    def take(self, description: dict[str, Any], weights: Mapping[str, Any]) -> None:
        """`description` is all that a student's checkpoint needs beside the teacher's weights."""
        with importing():
            cfg = structure(AlgoCfg, description["algo"], "algo.teacher.algo")
        self.description, self._limit = description, getattr(cfg, "clip_actions", None)
        self.network = load_actor(cfg, description["policy"], weights)
        self.is_recurrent = self.network.is_recurrent

    def forward(self, _: object) -> Tensor:
        """It reads `self.obs`, since its groups need not be in the student's storage."""
        device = next(self.parameters()).device
        inputs = {
            group: torch.cat([self.obs[name][:, start:stop] for name, start, stop in pieces], 1)
            for group, pieces in self.description["pieces"].items()
        }
        actions: Tensor = self.network({group: x.to(device) for group, x in inputs.items()})
        return actions if self._limit is None else actions.clamp(-self._limit, self._limit)

    def observe(self, obs: Observations) -> None:
        self.obs: Any = obs

    def reset(self, dones: Tensor | None = None, hidden_state: Any = None) -> None:
        self.network.reset(dones, hidden_state)

    def get_hidden_state(self) -> Any:
        return self.network.get_hidden_state()


class DistillLearner(OnPolicyLearner, Distillation):
    """rsl-rl's learner. Its checkpoints hold the teacher, so a resume needs no other run."""

    _cfg: DistillCfg

    def __init__(
        self, cfg: DistillCfg, facts: EnvFacts, num_envs: int, device: torch.device, ranks: Ranks
    ) -> None:
        OnPolicyLearner.__init__(self, cfg, facts, num_envs, device, ranks, "distillation")
        settings = {name: getattr(cfg, name) for name in _PASSED_ON} | {"device": self.device}
        theirs = super(OnPolicyLearner, self).__init__
        start_algorithm(theirs, cfg, self.actor, Teacher(), self.storage, **settings)
        self.share_weights()
        self.is_multi_gpu = True  # So that rsl-rl calls `reduce_parameters`, even for one rank.

    def hire(self, cfg: AlgoCfg, checkpoint: Mapping[str, Any], pieces: Pieces) -> None:
        """Takes the policy of another run's checkpoint as the teacher."""
        policy = {k: v for k, v in checkpoint["policy"].items() if k != "config_changes"}
        description = {"algo": unstructure(cfg), "policy": policy, "pieces": dict(pieces)}
        self.teacher.take(description, checkpoint["learner"]["actor_state_dict"])
        self.teacher.to(self.device)

    def act(self, obs: Observations) -> Tensor:
        """Samples the student's actions."""
        if self.storage.step == 0:  # An update replays the rollout from this state.
            self.last_student_hidden_state = self.actor.get_hidden_state()
        self.teacher.observe(obs)
        actions: Tensor = super().act(self.pack(obs))
        return actions

    def record(self, state: TorchEnvState) -> None:
        ended = (state.terminated | state.time_outs).to(self.device)
        self.process_env_step(self.pack(state.obs), state.reward.to(self.device), ended, {})

    def update(self) -> tuple[Figures, Figures]:
        self._was_reduced = False
        losses, figures = super().update()
        require_reduction(self._was_reduced)
        return losses, figures

    def reduce_parameters(self) -> None:
        groups = self.optimizer.param_groups
        gradients = [weight.grad for group in groups for weight in group["params"]]
        self._ranks.average([gradient for gradient in gradients if gradient is not None])
        groups[0]["lr"], self._was_reduced = self.learning_rate, True

    def save(self) -> dict[str, Any]:
        state: dict[str, Any] = super().save()
        state["actor_state_dict"] = state.pop("student_state_dict")
        return state | {"teacher": self.teacher.description}

    def load(self, state: dict[str, Any], load_cfg: None, strict: bool) -> None:
        state = dict(state)
        weights = {k.removeprefix("network."): v for k, v in state["teacher_state_dict"].items()}
        self.teacher.take(state["teacher"], weights)
        self.teacher.to(self.device)
        state["student_state_dict"] = state.pop("actor_state_dict")
        super().load(state, load_cfg, strict)

    def _recurrent(self) -> dict[str, Any]:
        teacher = {"teacher": self.teacher} if self.teacher.is_recurrent else {}
        return super()._recurrent() | teacher


class DistillTrainer(OnPolicyTrainer):
    """Before it iterates, its learner must `hire` a teacher or load a checkpoint."""

    def __init__(self, cfg: RunCfg, placement: Placement, ranks: Ranks | None = None) -> None:
        super().__init__(cfg, placement, ranks)
        assert isinstance(cfg.algo, DistillCfg)
        ranks, device = self.ranks, placement.learner
        self._require_room(device, 1, 1)
        self.collector = Collector(self._collector_cfg(ranks.cores), placement, ranks.index)
        facts = self.collector.facts
        try:
            self._require_room(device, sum(facts.widths.values()), facts.num_actions)
            cls = with_own_algorithm(DistillLearner, Distillation, cfg.algo)
            self.learner = cls(cfg.algo, facts, cfg.env.scene.num_envs, device, ranks)
        except BaseException:
            self.collector.close()
            raise
        if device.type == "cpu":
            self._update_threads = learner_threads(cfg, ranks.cores)

    def _iterate(self) -> tuple[Figures, Figures]:
        algo = self.cfg.algo
        assert isinstance(algo, DistillCfg)
        if algo.settle_iteration is not None and self.iteration >= algo.settle_iteration:
            self.learner.learning_rate = algo.learning_rate / 10
        return super()._iterate()
