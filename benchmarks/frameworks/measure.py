"""Measures one framework, in its own environment, and prints the figures as a line of JSON.

Beside this file, each framework has a module with `build(robot, rows, settings)`, which returns a
`Subject`.
"""

from __future__ import annotations

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

STEPS_PER_ENV, EPOCHS, BATCHES = 24, 5, 4
NETWORKS = ((128, 128), (512, 256, 128))
DEVICE, *OUR_OVERRIDES = (sys.argv[5:] if sys.argv[0].endswith("measure.py") else ()) or ["cpu"]
# Enough for a steady figure from a fast framework, with a way out for a slow one.
SECONDS = 8 if DEVICE == "cpu" else 3


class Stopwatch:
    """Stands in for an engine's object, and adds up the time spent in the named methods."""

    seconds = 0.0

    def __init__(self, engine: Any, *methods: str) -> None:
        vars(self).update({name: self.timed(getattr(engine, name)) for name in methods})
        vars(self)["_engine"] = engine

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    @staticmethod
    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            start = time.perf_counter()
            result = method(*args, **kwargs)
            Stopwatch.seconds += time.perf_counter() - start
            return result

        return call


@dataclass
class Subject:
    step: Callable[[torch.Tensor], Any]
    num_actions: int
    learner: Callable[[Sequence[int]], Callable[[], Any]]
    """From the widths of a network, a function that runs one whole iteration of PPO."""
    options: Any
    """The `mjOption` of the model that is stepped."""


def repeat(work: Callable[[], Any]) -> list[tuple[float, float]]:
    """The seconds of each call, and those of them outside the engine."""
    times: list[tuple[float, float]] = []
    while sum(whole for whole, _ in times) < (SECONDS if len(times) >= 3 else 5 * SECONDS):
        Stopwatch.seconds, start = 0.0, time.perf_counter()
        work()
        if DEVICE != "cpu":
            torch.cuda.synchronize()
        whole = time.perf_counter() - start
        times.append((whole, whole - Stopwatch.seconds))
    return times


def main(framework: str, robot: str, rows: int, settings: dict[str, Any]) -> None:
    import mujoco

    subject = importlib.import_module(f"with_{framework}").build(robot, rows, settings)
    for key in ("timestep", "iterations", "ls_iterations", "impratio"):
        assert abs(getattr(subject.options, key) - settings[key]) < 1e-9, key
    assert subject.options.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL
    assert subject.options.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST

    def step() -> None:
        subject.step(torch.randn(rows, subject.num_actions, device=DEVICE))

    step()  # Compiles whatever is compiled.
    repeat(step)
    whole, own = map(statistics.median, zip(*repeat(step), strict=True))
    iterations = [repeat(subject.learner(widths)) for widths in NETWORKS]
    ppo = [rows * STEPS_PER_ENV / statistics.median(t for t, _ in times) for times in iterations]
    figures = {"mujoco": mujoco.__version__, "steps": rows / whole, "own": own * 1e3, "ppo": ppo}
    print("\n" + json.dumps(figures))


def run() -> None:
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), json.loads(sys.argv[4]))


if __name__ == "__main__":
    # Through the module that the frameworks import, so that there is one stopwatch.
    importlib.import_module("measure").run()
