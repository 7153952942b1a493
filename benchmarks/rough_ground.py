"""Counts how often a policy leaves a tile of stairs or slopes, up and down, at 0.5 m/s.

    python benchmarks/rough_ground.py RUN_FOLDER [--levels]

Each figure is of 100 episodes with the mean action, which start in the middle of the tile, facing
any way. Noise, pushes and randomization are as in training. By default the stairs are 8 cm high
and the slopes 15 degrees. `--levels` takes each level of the run's own terrain in turn.
"""

from __future__ import annotations

import argparse
import dataclasses
import math
import sys

import torch
from common import first_episodes, hold_command, verdict

import unilab

EPISODES, NEEDED = 100, 90
KINDS = ("stairs_up", "stairs_down", "slope_up", "slope_down")


def crossings(folder: str, step_height: float, slope: float) -> list[int]:
    """For each of `KINDS`, the episodes in which the robot left its tile with no fall."""
    run = unilab.TrainedRun(folder)
    tiles = run.cfg.env.scene.terrain.terrain_generator
    sizes = {
        "stairs": {"step_height_range": (step_height, step_height)},
        "slope": {"slope_range": (slope, slope)},
    }
    tiles.num_rows = 1
    tiles.sub_terrains = {
        kind: dataclasses.replace(
            tiles.sub_terrains[kind], proportion=1, **sizes[kind.split("_")[0]]
        )
        for kind in KINDS
    }
    crossed = torch.zeros(EPISODES * len(KINDS), dtype=torch.bool)
    was_running = ~crossed
    with run.make_env(len(crossed)) as env:
        hold_command(env, 0.5)
        for running, failed in first_episodes(env, run):
            crossed |= was_running & ~failed & env.termination_manager.get_term("crossed")
            was_running = running.clone()
        kinds = env.scene.terrain.terrain_types
    return [int(crossed[kinds == kind].sum()) for kind in range(len(KINDS))]


def levels(folder: str) -> list[tuple[float, float]]:
    """The step height and slope of each level that the run trained on."""
    tiles = unilab.TrainedRun(folder).cfg.env.scene.terrain.terrain_generator
    heights = torch.linspace(*tiles.sub_terrains["stairs_up"].step_height_range, tiles.num_rows)
    slopes = torch.linspace(*tiles.sub_terrains["slope_up"].slope_range, tiles.num_rows)
    return list(zip(heights.tolist(), slopes.tolist(), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run_dir")
    parser.add_argument("--levels", action="store_true", help="report each level, with no target")
    args = parser.parse_args()
    torch.set_num_threads(1)
    print("  step    slope", *(f"{kind:>12}" for kind in KINDS))
    for height, rise in levels(args.run_dir) if args.levels else [(0.08, math.tan(math.pi / 12))]:
        counts = crossings(args.run_dir, height, rise)
        degrees = math.degrees(math.atan(rise))
        print(f"{height * 100:4.1f} cm {degrees:4.1f} deg", *(f"{count:12}" for count in counts))
    if not args.levels:
        print(verdict(min(counts) >= NEEDED, f"{NEEDED} of {EPISODES} on each"))
        sys.exit(min(counts) < NEEDED)
