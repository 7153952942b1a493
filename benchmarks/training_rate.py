"""Training's rate, alone and with a core taken by another program, and the time to start.

python benchmarks/training_rate.py
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time

from common import verdict

import unilab
from unilab.runs.devices import resolve_placement
from unilab.training.algorithms.ppo import PpoTrainer

KEPT_SHARE, START_SECONDS = 0.4, 10


def rate(trainer: PpoTrainer, iterations: int = 4) -> float:
    start = time.perf_counter()
    for _ in range(iterations):
        trainer.iterate()
    samples = iterations * trainer.collector.env.num_envs * trainer.cfg.algo.num_steps_per_env
    return samples / (time.perf_counter() - start)


def crowded_rate(trainer: PpoTrainer) -> float:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as hog:
        try:
            return rate(trainer)
        finally:
            hog.kill()


def seconds_to_start() -> float:
    """Of a whole command that takes one step, so an upper bound on the time to the first."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "unilab", "train", "task=go1_walk_flat"]
        command += ["training.max_iterations=1", "algo.num_steps_per_env=1"]
        start = time.perf_counter()
        subprocess.run([*command, f"training.run_dir={folder}"], check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> int:
    cfg = unilab.load_run("go1_walk_flat")
    trainer = PpoTrainer(cfg, resolve_placement(cfg.training, cfg.env.sim))
    rate(trainer)
    pairs = [(rate(trainer), crowded_rate(trainer)) for _ in range(5)]
    kept = statistics.median(crowded / alone for alone, crowded in pairs)
    start = statistics.median(seconds_to_start() for _ in range(3))
    print(f"PPO on flat Go1: {statistics.median(alone for alone, _ in pairs):,.0f} samples/s")
    print(f"Kept with a core taken: {kept:.2f}, {verdict(kept >= KEPT_SHARE, str(KEPT_SHARE))}")
    print(f"Warm start: {start:.1f} s, {verdict(start < START_SECONDS, f'{START_SECONDS} s')}")
    return int(kept < KEPT_SHARE or start >= START_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
