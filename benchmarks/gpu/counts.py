"""Counts what a step and an update ask of a GPU. It needs no GPU: it uses the tests' pretend one.

    python benchmarks/gpu/counts.py [--task NAME ...] [--fusion plain graph]

Operations are Torch's eager ones, views among them. Launches are of graphs. A wait stops the host
until the device has caught up. Each figure is a mean over 16 steps, or over two updates.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch

import unilab
from unilab.runs.devices import resolve_placement
from unilab.training.algorithms import flashsac, trainer_class

sys.path.insert(0, str(Path(__file__).parents[2] / "unilab" / "tests"))
import pretend_gpu

ON_GPU = ["backend=mjwarp", "training.device=cuda", "env.scene.num_envs=4"]
SMALL = {
    "ppo": ["algo.num_steps_per_env=4"],
    "flashsac": ["algo.num_steps_per_env=8", "algo.batch_size=8", "algo.warmup_transitions=8"],
}
SMALL["flashsac"] += ["algo.replay_capacity=400", "algo.actor_width=8", "algo.critic_width=8"]


def report(what: str, work: Callable[[], Any], times: int) -> None:
    counts = pretend_gpu.counts
    counts.clear()
    for _ in range(times):
        work()
    figures = counts.operations, counts.launches, counts.waits.total()
    print(f"{what:36}", *(f"{n / times:10.0f}" for n in figures), flush=True)


def count_step(task: str, fusion: str) -> None:
    cfg = unilab.load_task(task, [*ON_GPU, f"env.fusion.mode={fusion}"])
    with unilab.make_manager_based_rl_env(cfg) as env:
        env.reset()
        action = torch.zeros_like(env.action_manager.action)
        for _ in range(6):
            env.step(action)
        report(f"A step of {task}, {fusion}", lambda: env.step(action), 16)


def count_update(algo: str) -> None:
    cfg = unilab.load_run("go1_walk_flat", [f"algo={algo}", *ON_GPU, *SMALL[algo]])
    with mock.patch.object(flashsac, "CollectorProcess", pretend_gpu.collector_in_process()):
        trainer = trainer_class(cfg)(cfg, resolve_placement(cfg.training, cfg.env.sim))
    trainer.iterate()
    report(f"An update of {algo}", trainer.learner.update, 2)
    trainer.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--task", nargs="+", default=["go1_walk_flat", "go2_joystick"])
    parser.add_argument("--fusion", nargs="+", default=["plain", "graph"])
    args = parser.parse_args()
    torch.set_num_threads(1)
    print(f"{'':36} operations   launches      waits")
    with pretend_gpu.installed():
        for name in args.task:
            for mode in args.fusion:
                count_step(name, mode)
        for learner in SMALL:
            count_update(learner)
