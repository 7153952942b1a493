"""Counts the samples that Go2 needs on rough ground, afresh and from a run on flat ground.

    python benchmarks/warm_start.py FOLDER [--flat RUN] [key=value ...]

Each run stops once its environments are on a mean terrain level of 4. The samples of the flat run
are not counted. The runs stay in FOLDER, and the script goes on from them if it is started again.
"""

from __future__ import annotations

import argparse
import math
import statistics
import sys
from pathlib import Path

from common import FINE_TUNING, curve, train_to, verdict

import unilab

LEVELS = "Curriculum/terrain_level/mean"
STRETCH = 25
"""The iterations between two looks at a run's curve."""


def samples_to_level(folder: Path, overrides: list[str], level: float, most: int) -> float:
    """Infinite if the run has not got there after `most` iterations."""
    per_iteration = unilab.load_run("go2_joystick", overrides).samples_per_iteration
    for iterations in (*range(STRETCH, most, STRETCH), most):
        train_to(folder, "go2_joystick", overrides, iterations)
        for iteration, value in zip(*curve(str(folder), LEVELS), strict=True):
            if value >= level:
                return iteration * per_iteration
    return math.inf


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="for every run")
    parser.add_argument("--flat", type=Path, help="start from this run, not from one for each seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--level", type=float, default=4)
    parser.add_argument("--max-iterations", type=int, default=1000)
    args = parser.parse_intermixed_args()
    needed: dict[str, list[float]] = {"warm": [], "fresh": []}
    for seed in args.seeds:
        shared = [f"seed={seed}", *args.overrides]
        flat = args.flat or train_to(args.folder / f"flat_{seed}", "go2_joystick", shared)
        for start, own in (("warm", [f"training.init_from={flat}", *FINE_TUNING]), ("fresh", [])):
            folder, overrides = args.folder / f"{start}_{seed}", ["terrain=rough", *own, *shared]
            needed[start].append(
                samples_to_level(folder, overrides, args.level, args.max_iterations)
            )
            print(f"seed {seed}, {start}: {needed[start][-1]:,.0f} samples", flush=True)
    warm, fresh = (statistics.median(samples) for samples in needed.values())
    holds = math.isfinite(fresh) and warm <= fresh / 2
    print(f"medians: {warm:,.0f} from a flat run, and {fresh:,.0f} afresh: {warm / fresh:.2f}")
    print(verdict(holds, "half the samples"))
    sys.exit(not holds)
