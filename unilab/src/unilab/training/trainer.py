"""One learner and one collector: an iteration, and all the state between two of them."""

from __future__ import annotations

import abc
import contextlib
import math
from collections.abc import Iterator
from typing import Any

import torch

from unilab.config import structure
from unilab.distributed.ranks import Ranks
from unilab.envs.rng import derive_seed
from unilab.errors import RunError
from unilab.runs.cfg import RunCfg
from unilab.runs.devices import Placement
from unilab.training.collection.collector import DivergedError
from unilab.training.reporting import Figures, pool_figures


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Trainer(abc.ABC):
    """Close it when done. With several ranks, each makes the same calls in the same order.

    Attributes:
        collector: A `Collector`, or a stand-in for one in another process.
        learner: One of rsl-rl's algorithms.
    """

    collector: Any
    learner: Any

    def __init__(self, cfg: RunCfg, placement: Placement, ranks: Ranks | None = None) -> None:
        self.cfg, self.iteration, self.ranks = cfg, 0, ranks or Ranks()
        placement.claim_gpu()
        self.gpus = sorted({d for d in vars(placement).values() if d.type == "cuda"}, key=str)

    @abc.abstractmethod
    def _iterate(self) -> tuple[Figures, Figures]:
        """Collects and learns. Returns the losses, and the learner's other figures."""

    def iterate(self) -> Figures:
        """One iteration. Returns what to log."""
        losses, figures = self._end_iteration(*self._iterate())
        if not all(map(math.isfinite, losses.values())):
            raise RunError(
                f"The losses of iteration {self.iteration + 1} are not finite: {losses}. Lower"
                " algo.learning_rate, or the largest reward weights."
            )
        self.iteration += 1
        return {**figures, **{f"Loss/{name}": value for name, value in losses.items()}}

    def state_dict(self) -> dict[str, Any]:
        """On the writer, it holds every rank's environment and generators."""
        generators = {
            "cpu": torch.get_rng_state(),
            "cuda": [torch.cuda.get_rng_state(gpu) for gpu in self.gpus],
        }
        own = {**self.collector.state_dict(), "generators": generators}
        if memory := self._memory():
            own["memory"] = memory
        first, *others = self.ranks.collect(own)
        images = self.collector.facts.images
        return {
            "iteration": self.iteration,
            "learner": self.learner.save(),
            "policy": {
                "widths": self.collector.facts.actor_widths,
                "num_actions": self.collector.facts.num_actions,
                "config_changes": self.collector.config_changes(),
                **({"images": images} if images else {}),
            },
            **first,
            **({"other_ranks": others} if others else {}),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """With several ranks, each takes its own from `states_by_rank`."""
        self.iteration = state["iteration"]
        self.learner.load(state["learner"], None, strict=True)
        self.collector.load_state_dict({key: state[key] for key in ("env", "episodes")})
        if state["generators"] is None:
            torch.manual_seed(derive_seed(self.cfg.env.seed, self.ranks.index, self.iteration))
            return
        torch.set_rng_state(state["generators"]["cpu"])
        for gpu, saved in zip(self.gpus, state["generators"]["cuda"], strict=True):
            torch.cuda.set_rng_state(saved, gpu)

    def close(self) -> None:
        self.collector.close()

    def _memory(self) -> dict[str, Any]:
        """What the learner remembers of each of this rank's environments."""
        return {}

    def _collector_cfg(self, cores: int) -> RunCfg:
        """The config, with a CPU engine held to `cores` unless the user has chosen."""
        cfg = structure(RunCfg, self.cfg)
        cfg.env.sim.num_threads = cfg.env.sim.num_threads or max(1, cores)
        return cfg

    def _end_iteration(self, losses: Figures, figures: Figures) -> tuple[Figures, Figures]:
        """Adds the collector's figures. Ranks pool theirs, and take up the curricula of rank 0."""
        if self.ranks.size == 1:
            return losses, self.collector.end_iteration(self.iteration + 1) | figures
        refusal, curricula = None, self.collector.curricula()
        try:
            figures = self.collector.end_iteration(self.iteration + 1) | figures
        except DivergedError as error:
            refusal = f"On rank {self.ranks.index}, {error}"
        reports = self.ranks.exchange((losses, figures, refusal, curricula))
        all_losses, all_figures, refusals, (leading, *_) = zip(*reports, strict=True)
        for refusal in filter(None, refusals):
            raise DivergedError(refusal)
        if repr(leading) != repr(curricula):
            self.collector.adopt_curricula(leading)
        return pool_figures(all_losses), pool_figures(all_figures)


def states_by_rank(state: dict[str, Any], size: int) -> list[dict[str, Any]]:
    """A checkpoint, split for `size` ranks. `num_ranks` says how many wrote it.

    A rank that it lacks copies another's environments, which soon part, as its samples differ.
    """
    shared = {key: value for key, value in state.items() if key != "other_ranks"}
    owns: list[dict[str, Any]] = [{}, *state.get("other_ranks", ())]
    shared["num_ranks"] = len(owns)
    return [
        shared | owns[rank % len(owns)] | ({} if rank < len(owns) else {"generators": None})
        for rank in range(size)
    ]
