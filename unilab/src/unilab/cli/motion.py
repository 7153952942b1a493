"""`unilab motion`."""

from __future__ import annotations

import argparse
from pathlib import Path

from unilab.cli.common import add_run_arguments, add_seed_argument, number, open_run
from unilab.errors import ConfigError

_RATE = number(float, 0.01)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    convert = actions.add_parser("convert", help="make a clip from a retargeted CSV")
    convert.add_argument("csv", metavar="IN.csv", help="root position, quaternion, then joints")
    convert.add_argument("out", metavar="OUT.npz")
    convert.add_argument("--fps", type=_RATE, required=True, help="the CSV's rate")
    convert.add_argument("--out-fps", type=_RATE, default=50.0, help="default: 50")
    convert.add_argument("--quat-order", choices=("xyzw", "wxyz"), default="xyzw")
    convert.add_argument("--task", default="g1_motion_tracking", help="whose robot it is for")

    record = actions.add_parser("record", help="make a clip from a run's policy")
    add_run_arguments(record)
    record.add_argument("--out", metavar="OUT.npz", required=True)
    record.add_argument("--seconds", type=number(float, 0.1), default=10.0, help="default: 10")
    add_seed_argument(record)


def run(args: argparse.Namespace) -> int:
    from unilab.motion import Skeleton, convert_csv, save_motion
    from unilab.runs.compose import load_run
    from unilab.scene.authoring import declare_scene

    if Path(args.out).suffix != ".npz":
        raise ConfigError(f"A clip's name must end in .npz, and '{args.out}' does not.")
    trained = open_run(args, "record") if args.action == "record" else None
    task = (trained.cfg if trained else load_run(args.task, ["training.device=cpu"])).env
    robot = task.scene.primary_entity or next(iter(task.scene.entities))
    robot = task.scene.entities[robot].physical_entity or robot
    skeleton = Skeleton(declare_scene(task.scene, task.sim.options(), None), robot)
    if trained is None:
        clip = convert_csv(args.csv, skeleton, args.fps, args.out_fps, args.quat_order)
    else:
        from unilab.evaluation.recording import record_motion

        clip = record_motion(trained, args.seconds, args.seed or 0)
    save_motion(args.out, clip, skeleton)
    print(f"Wrote {args.out}: {len(clip.joint_pos)} frames at {clip.fps:g} Hz.")
    return 0
