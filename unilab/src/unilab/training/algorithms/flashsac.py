"""FlashSAC: rsl-rl's SAC, which learns while a collector in another process steps."""

from __future__ import annotations

import collections
import math
import statistics
from collections.abc import Mapping
from typing import Any

import torch
from rsl_rl.algorithms import SAC
from rsl_rl.models import MLPModel, QMLPModel
from tensordict import TensorDict

from unilab.distributed.placement import learner_threads
from unilab.distributed.ranks import Ranks
from unilab.envs.rng import derive_seed
from unilab.errors import ConfigError
from unilab.runs.cfg import FlashSacCfg, RunCfg
from unilab.runs.devices import Placement
from unilab.training.collection.collector_process import CollectorProcess, finish_work
from unilab.training.collection.replay import (
    RING_SLOTS,
    SharedReplay,
    groups_of,
    replay_layout,
    ring_layout,
)
from unilab.training.reporting import Figures
from unilab.training.trainer import Trainer, torch_threads

_BINS = 101


def _inputs(widths: Mapping[str, int]) -> tuple[Any, ...]:
    sample = {group: torch.zeros(1, width) for group, width in widths.items()}
    return sample, {"input": list(widths)}, "input"


def _residual(cfg: FlashSacCfg, width: int) -> dict[str, Any]:
    shape = {"hidden_dim": width, "num_blocks": cfg.num_blocks, "expansion": cfg.expansion}
    return {"class_name": "rsl_rl.modules:ResidualMLP", **shape}


def _uses_graphs(algo: Any, device: torch.device, num_ranks: int) -> bool:
    # rsl-rl captures the messages between ranks only if they all go over NCCL, and ours do not.
    is_possible = device.type == "cuda" and num_ranks == 1
    if algo.cuda_graphs and not is_possible:
        raise ConfigError("algo.cuda_graphs=true needs one rank, on CUDA. Leave it out.")
    return is_possible and algo.cuda_graphs is not False


def _mixes_precision(algo: Any, device: torch.device) -> bool:
    if algo.mixed_precision is not None:
        return bool(algo.mixed_precision)
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


class FlashSacTrainer(Trainer):
    """Each step of the collector runs beside the updates for the step before."""

    def __init__(self, cfg: RunCfg, placement: Placement, ranks: Ranks | None = None) -> None:
        super().__init__(cfg, placement, ranks)
        self._placement, self._turn = placement, 0
        self._uses_graphs = _uses_graphs(cfg.algo, placement.learner, self.ranks.size)
        self._threads = learner_threads(cfg, self.ranks.cores)
        cores = self.ranks.cores - (self._threads if placement.learner.type == "cpu" else 0)
        self.collector = CollectorProcess(self._collector_cfg(cores), placement, self.ranks.index)
        try:
            self._build(cfg.algo)
        except BaseException:
            self.close()
            raise

    def _build(self, algo: Any) -> None:
        collector, rows, device = (
            self.collector,
            self.cfg.env.scene.num_envs,
            self._placement.learner,
        )
        facts, ranks = collector.facts, self.ranks
        # Two processes can share CUDA's memory, but not that of MPS.
        home = device if device.type == "cuda" else torch.device("cpu")
        layout = replay_layout(facts, rows, algo.replay_capacity, home, ranks.local_size)
        replay = SharedReplay(collector.share("replay", layout, home), device)
        self.ring = collector.share("ring", ring_layout(facts, rows), self._placement.collector)
        collector.offer(self._turn)
        torch.manual_seed(derive_seed(facts.seed, "learner") + ranks.index)
        critics = [
            QMLPModel(
                *_inputs(facts.critic_widths),
                _BINS,
                facts.num_actions,
                network_cfg=_residual(algo, algo.critic_width),
            )
            for _ in range(2)
        ]
        steps = self.cfg.training.max_iterations * algo.num_steps_per_env
        group = {"global_rank": ranks.index, "world_size": ranks.size} if ranks.size > 1 else None
        self.learner = SAC(
            self.build_actor(algo, facts.actor_widths, facts.num_actions),
            critics,
            replay,
            num_updates=algo.updates_per_step,
            batch_size=algo.batch_size,
            num_return_steps=algo.num_return_steps,
            gamma=algo.gamma,
            tau=algo.tau,
            num_warmup_transitions=algo.warmup_transitions,
            actor_learning_rate=algo.learning_rate,
            critic_learning_rate=algo.learning_rate,
            alpha_learning_rate=algo.learning_rate,
            init_alpha=algo.init_alpha,
            target_entropy_std=algo.target_entropy_std,
            num_bins=_BINS,
            learning_rate_schedule="cosine",
            num_schedule_updates=steps * algo.updates_per_step,
            use_cuda_graph=self._uses_graphs,
            use_mixed_precision=_mixes_precision(algo, device),
            device=str(device),
            multi_gpu_cfg=group,
        )
        if group:
            self.learner.broadcast_parameters()
        self.learner.train_mode()
        if self._uses_graphs:  # A graph would keep the first value of a Python number.
            self.learner.target_entropy = torch.tensor(self.learner.target_entropy, device=device)
        for optimizer in (self.learner.actor_optimizer, self.learner.critic_optimizer):
            optimizer.param_groups[0]["fused"] = True

    @staticmethod
    def build_actor(cfg: FlashSacCfg, widths: Mapping[str, int], num_actions: int) -> MLPModel:
        squashed = {"class_name": "SquashedGaussianDistribution", "action_range": cfg.action_range}
        network = _residual(cfg, cfg.actor_width)
        return MLPModel(
            *_inputs(widths), num_actions, network_cfg=network, distribution_cfg=squashed
        )

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The replay is not stored: the policy fills it again before updates go on."""
        super().load_state_dict(state)
        # rsl-rl may have put the counts on the CPU, but a fused Adam keeps them with the weights.
        for optimizer in (self.learner.actor_optimizer, self.learner.critic_optimizer):
            for weight, moments in optimizer.state.items():
                moments["step"] = moments["step"].to(weight.device)
        self.collector.offer(self._turn)

    def _iterate(self) -> tuple[Figures, Figures]:
        losses, figures = collections.defaultdict(list), {}
        self._anneal(self.cfg.algo)
        with torch_threads(self._threads):
            for _ in range(self.cfg.algo.num_steps_per_env):
                self._act()
                step_losses, figures = self.learner.update()
                for name, value in step_losses.items():
                    losses[name].append(value)
                self._admit()
        means = {name: statistics.fmean(values) for name, values in losses.items()}
        return means, figures

    def _anneal(self, algo: Any) -> None:
        if algo.final_entropy_std is not None:
            progress = self.iteration / self.cfg.training.max_iterations
            std = algo.target_entropy_std + progress * (
                algo.final_entropy_std - algo.target_entropy_std
            )
            each = math.log(std * math.sqrt(math.tau * math.e))
            entropy = self.collector.facts.num_actions * each
            if self._uses_graphs:
                self.learner.target_entropy.fill_(entropy)
            else:
                self.learner.target_entropy = entropy

    def _act(self) -> None:
        turn, replay = self._turn % RING_SLOTS, self.learner.storage
        obs = {group: slots[turn] for group, slots in groups_of(self.ring, "obs/").items()}
        obs = TensorDict(obs, batch_size=[replay.num_envs]).to(self._placement.learner)
        self.ring["actions"][turn] = self.learner.act(obs)
        finish_work(self._placement.collector)
        self.collector.start("collect", self._turn, replay.step)

    def _admit(self) -> None:
        """Waits for the step, and shows it to the learner's statistics of rewards and episodes."""
        self.collector.wait()
        self._turn += 1
        replay, device = self.learner.storage, self._placement.learner
        slot = replay.step
        after = self.learner.transition.observations = replay.next_observations[slot].to(device)
        rewards, dones = replay.rewards[slot].to(device), replay.dones[slot].to(device)
        self.learner.process_env_step(after, rewards, dones, {"final_obs": after})
