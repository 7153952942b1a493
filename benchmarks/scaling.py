"""How a step's time and memory grow with the environments, and what resetting one costs.

python benchmarks/scaling.py
"""

from __future__ import annotations

import multiprocessing
import resource
import statistics
import sys

from common import milliseconds, random_action, start, verdict

import unilab
from unilab.runs.devices import resolve_placement
from unilab.training.algorithms.ppo import PpoTrainer

ROWS = (1024, 4096, 16384)
LINEAR, MEMORY_MB, RESET_SHARE = 1.25, 1500, 0.1


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_env(rows: int) -> tuple[float, float, float]:
    """A step's and a single reset's milliseconds, and the megabytes that the environment adds."""
    with start(1) as small:
        small.step(random_action(small))
    before = peak_mb()
    with start(rows) as env:
        steps = [milliseconds(env.device, env.step, random_action(env)) for _ in range(30)]
        resets = [milliseconds(env.device, lambda: env.reset(env_ids=[7])) for _ in range(15)]
    return statistics.median(steps[10:]), statistics.median(resets), peak_mb() - before


def measure_training(rows: int) -> float:
    """The peak megabytes of a process that trains."""
    cfg = unilab.load_run("go1_walk_flat", [f"env.scene.num_envs={rows}", "training.device=cpu"])
    trainer = PpoTrainer(cfg, resolve_placement(cfg.training, cfg.env.sim))
    for _ in range(2):
        trainer.iterate()
    return peak_mb()


def main() -> int:
    # A process for each measurement, since peak memory never falls.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        results = {rows: pool.apply(measure_env, (rows,)) for rows in ROWS}
        training = pool.apply(measure_training, (4096,))
    print(" envs  step ms  us/env  reset one env ms  added MB  kB/env")
    for rows, (step, reset, memory) in results.items():
        print(f"{rows:5} {step:8.1f} {step / rows * 1e3:7.1f} {reset:17.1f}", end=" ")
        print(f"{memory:9.0f} {memory / rows * 1e3:7.1f}")
    (step, reset, memory), (large_step, _, large_memory) = results[4096], results[16384]
    checks = [
        ("Time per environment at 16,384 over that at 4,096", large_step / step / 4, LINEAR),
        ("Memory per environment, likewise", large_memory / memory / 4, LINEAR),
        ("Megabytes to train on 4,096 environments", training, MEMORY_MB),
        ("env.reset of one environment of 4,096, over a step", reset / step, RESET_SHARE),
    ]
    for name, value, limit in checks:
        print(f"{name}: {value:.2f}, {verdict(value <= limit, f'{limit} at most')}")
    return int(any(value > limit for _, value, limit in checks))


if __name__ == "__main__":
    sys.exit(main())
