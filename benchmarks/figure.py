"""Draws a run's learning curve over a strip of frames of its policy, for the docs.

python benchmarks/figure.py RUN_FOLDER OUT.jpg [--start 2 --gap 0.1] [key=value ...]
"""

from __future__ import annotations

import argparse

import numpy as np
from common import curve
from matplotlib.figure import Figure

import unilab
import unisim

FRAMES, SIZE = 6, 240


def strip(run: unilab.TrainedRun, start: float, gap: float, seed: int) -> np.ndarray:
    with run.make_env(1, seed) as env:
        playback, robot, frames = unisim.Playback(env.sim.backend), env.scene.primary_entity, []
        follow = None if robot.is_fixed_base else f"{robot.name}/{robot.body_names[0]}"
        camera = vars(env.cfg.viewer) | {"width": SIZE, "height": SIZE}
        obs, _ = env.reset()
        for frame in range(FRAMES):
            while env.common_step_counter < round((start + frame * gap) / env.step_dt):
                obs = env.step(run(obs)).obs
            frames.append(playback.render(follow=follow, **camera))
        playback.close()
    return np.hstack(frames)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run_dir")
    parser.add_argument("out")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--start", type=float, default=2.0, help="of the first frame, in seconds")
    parser.add_argument("--gap", type=float, default=0.1, help="between frames, in seconds")
    parser.add_argument("--tag", default="Train/mean_return")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_intermixed_args()
    trained = unilab.TrainedRun(args.run_dir, args.overrides)
    figure = Figure(figsize=(FRAMES * SIZE / 120, 3.6), dpi=120)
    plot, film = figure.add_axes((0.05, 0.68, 0.94, 0.3)), figure.add_axes((0, 0, 1, 2 / 3.6))
    iterations, values = curve(args.run_dir, args.tag)
    plot.plot(np.multiply(iterations, trained.cfg.samples_per_iteration / 1e6), values, linewidth=1)
    plot.set_xlabel("million samples", labelpad=0)
    plot.legend([f"{trained.cfg.task}, {trained.cfg.algo.name}: {args.tag}"], loc="lower right")
    film.imshow(strip(trained, args.start, args.gap, args.seed))
    film.axis("off")
    figure.savefig(args.out, pil_kwargs={"quality": 80})
