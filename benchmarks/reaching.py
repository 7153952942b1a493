"""Trains an arm to reach, by inverse kinematics or by sight, and measures how near it gets.

    python benchmarks/reaching.py FOLDER --panda PANDA_XML [key=value ...]
    python benchmarks/reaching.py FOLDER [key=value ...]

The first is the Panda of MuJoCo Menagerie, `franka_emika_panda/panda.xml`, with its tendon gripper.
The second is an arm whose only sight of a ball is a small depth image. An episode counts if the
hand ends within 5 cm of the target, which is the ball's radius. The policy gives its mean action.
"""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path

import mujoco
import torch
from common import train_to, verdict

import unilab

TASKS = Path(__file__).with_name("tasks")
EPISODES, NEAR, NEEDED = 200, 0.05, 0.9


def add_grasp_site(panda: Path, folder: Path) -> Path:
    spec = mujoco.MjSpec.from_file(str(panda))
    spec.body("hand").add_site(name="grasp", pos=(0, 0, 0.103))
    spec.meshdir = str((panda.parent / spec.meshdir).absolute())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "panda.xml").write_text(spec.to_xml())
    return folder / "panda.xml"


def distance(env: unilab.ManagerBasedRlEnv) -> torch.Tensor:
    if "ball" not in env.scene.entities:
        return env.command_manager.get_term("target").distance
    hand = env.reward_manager.get_term_cfg("near").params["site"]
    return unilab.mdp.object_from_site(env, "ball", hand).norm(dim=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--panda", type=Path, help="Menagerie's panda.xml")
    args = parser.parse_intermixed_args()
    task, limit, entity, model = "camera_reach", 30, "ball", TASKS / "ball.xml"
    if args.panda:
        task, limit, entity = "panda_reach", 10, "robot"
        model = add_grasp_site(args.panda, args.folder)
    args.overrides.append(f"env.scene.entities.{entity}.model_file={model}")
    folder = args.folder / "run"
    is_timed, start = not folder.exists(), time.perf_counter()
    train_to(folder, str(TASKS / f"{task}.yaml"), args.overrides)
    minutes = (time.perf_counter() - start) / 60

    torch.set_num_threads(1)
    run = unilab.TrainedRun(folder)
    with run.make_env(EPISODES) as environment:
        observations, _ = environment.reset()
        first = distance(environment)
        for _ in range(environment.max_episode_length - 1):
            observations = environment.step(run(observations)).obs
        last = distance(environment)
    share = (last < NEAR).float().mean().item()
    print(
        f"Median distance: {first.median():.3f} m at first, and {last.median():.3f} m at the end."
    )
    print(f"{share:.0%} end within {NEAR} m, which {verdict(share >= NEEDED, f'{NEEDED:.0%}')}")
    if is_timed:
        print(f"Training took {minutes:.1f} minutes, which {verdict(minutes <= limit, str(limit))}")
    sys.exit(share < NEEDED or (is_timed and minutes > limit))
