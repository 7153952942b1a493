"""One learner and one collector: an iteration, and all the state between two of them."""

from __future__ import annotations

import abc
import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

import torch

from unilab.errors import RunError
from unilab.training.cfg import RunCfg
from unilab.training.placement import Placement

Figures = dict[str, float]


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Trainer(abc.ABC):
    """Close it when done.

    Attributes:
        collector: A `Collector`, or a stand-in for one in another process.
        learner: One of rsl-rl's algorithms.
    """

    collector: Any
    learner: Any

    def __init__(self, cfg: RunCfg, placement: Placement) -> None:
        self.cfg, self.iteration = cfg, 0
        self._gpus = sorted({d for d in vars(placement).values() if d.type == "cuda"}, key=str)

    @staticmethod
    @abc.abstractmethod
    def build_actor(cfg: Any, widths: Mapping[str, int], num_actions: int) -> Any:
        """A new policy network."""

    @abc.abstractmethod
    def _iterate(self) -> tuple[Figures, Figures]:
        """Collects and learns. Returns the losses, and the other figures to log."""

    def iterate(self) -> Figures:
        """One iteration. Returns what to log."""
        losses, figures = self._iterate()
        if not all(map(math.isfinite, losses.values())):
            raise RunError(
                f"The losses of iteration {self.iteration + 1} are not finite: {losses}. Lower"
                " algo.learning_rate, or the largest reward weights."
            )
        self.iteration += 1
        return {**figures, **{f"Loss/{name}": value for name, value in losses.items()}}

    def state_dict(self) -> dict[str, Any]:
        return {
            "iteration": self.iteration,
            "learner": self.learner.save(),
            "policy": {
                "widths": self.collector.facts.actor_widths,
                "num_actions": self.collector.facts.num_actions,
                "config_changes": self.collector.config_changes(),
            },
            **self.collector.state_dict(),
            "generators": {
                "cpu": torch.get_rng_state(),
                "cuda": [torch.cuda.get_rng_state(gpu) for gpu in self._gpus],
            },
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.iteration = state["iteration"]
        self.learner.load(state["learner"], None, strict=True)
        self.collector.load_state_dict({key: state[key] for key in ("env", "episodes")})
        torch.set_rng_state(state["generators"]["cpu"])
        for gpu, saved in zip(self._gpus, state["generators"]["cuda"], strict=True):
            torch.cuda.set_rng_state(saved, gpu)

    def close(self) -> None:
        self.collector.close()
