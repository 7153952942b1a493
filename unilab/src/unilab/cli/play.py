"""`unilab play`."""

from __future__ import annotations

import argparse
import math
import re
import time
from typing import TYPE_CHECKING

from unilab.cli.common import add_seed_argument, number, open_run

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnvCfg
    from unilab.viewer.player import Subject

_NUM_ENVS, _MOST_ENVS = 8, 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run_dir", metavar="DIR", help="a run's folder, or a task's name or FILE.yaml")
    add("overrides", nargs="*", metavar="key=value", help="such as backend=genesis")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--checkpoint", metavar="FILE", help="use this one, not the latest")
    which.add_argument("--follow", action="store_true", help="load checkpoints as training saves")
    add(
        "--agent",
        type=str.lower,
        choices=("trained", "zero", "random"),
        help="who acts; default: trained for a run, zero for a task",
    )
    add(
        "--draw",
        type=_names,
        action="extend",
        metavar="NAME,...",
        help="such as commands,contacts,collisions, or all, or none",
    )
    add("--video", metavar="FILE.mp4", help="film it, which needs no screen")
    add("--caption", metavar="TEXT", help="a text for the foot of the video")
    add("--seconds", type=number(float, 0.01), help="default: 10 for a video, else until Ctrl-C")
    add_seed_argument(parser)
    add("--num-envs", type=number(int, 1, _MOST_ENVS + 1), help=f"default: {_NUM_ENVS}")
    add("--host", metavar="ADDRESS", help="default: 127.0.0.1, for this machine alone")
    add("--port", type=number(int, 1, 65536), help="default: 8080")


def run(args: argparse.Namespace) -> int:
    _refuse_unused_flags(args)
    subject, title, seed = _open(args)
    if args.video is not None:
        from unilab.viewer.video import record_video

        choices = {"agent": args.agent, "draw": args.draw, "caption": args.caption or ""}
        print(f"Wrote {record_video(subject, args.video, args.seconds or 10.0, seed, **choices)}")
        return 0
    from unilab.viewer.browser import serve

    serve(
        subject,
        args.port or 8080,
        args.seconds or math.inf,
        seed,
        title=title,
        host="127.0.0.1" if args.host is None else args.host,
        num_envs=args.num_envs or _NUM_ENVS,
        agent=args.agent,
        draw=args.draw,
        overrides=args.overrides,
        follow=args.follow,
    )
    return 0


def _names(text: str) -> list[str]:
    return [name.strip() for name in re.split("[,;]", text) if name.strip()]


def _refuse_unused_flags(args: argparse.Namespace) -> None:
    from unilab.errors import ConfigError

    if args.video is None and args.caption is not None:
        raise ConfigError("--caption is for a video. Add --video FILE.mp4.")
    for name in ("follow", "num_envs", "host", "port"):
        if args.video is not None and getattr(args, name) not in (None, False):
            flag = name.replace("_", "-")
            raise ConfigError(f"--{flag} is for the browser, and has no effect with --video.")


def _open(args: argparse.Namespace) -> tuple[Subject, str, int]:
    """What to play, its name, and the seed of its episodes."""
    from unilab.envs import list_tasks
    from unilab.errors import RunError
    from unilab.runs.run_folder import RunFolder
    from unisim import suggest

    folder, name = RunFolder(args.run_dir), args.run_dir.removeprefix("task=")
    if not folder.has_record():
        if name != args.run_dir or name in list_tasks() or name.lower().endswith((".yaml", ".yml")):
            cfg = _load_task(name, args)
            return cfg, name, cfg.seed or 0
        if not folder.path.exists() and len(folder.path.parts) == 1:
            raise RunError(f"'{name}' is not a run folder or a task. {suggest(name, list_tasks())}")
    elif args.follow and not folder.checkpoints():
        print("Waiting for the run's first checkpoint.", flush=True)
        while folder.has_record() and not folder.checkpoints():
            time.sleep(0.5)
    trained = open_run(args, "play" if args.video is None else "video")
    return trained, trained.cfg.task, args.seed or 0


def _load_task(name: str, args: argparse.Namespace) -> ManagerBasedRlEnvCfg:
    from unilab.errors import ConfigError
    from unilab.runs.compose import load_task
    from unilab.runs.overrides import set_by
    from unilab.runs.unread import refuse_unplayed

    if args.follow or args.checkpoint:
        raise ConfigError(f"'{name}' is a task, which has no checkpoints. Give a run's folder.")
    has_seed = ("env", "seed") in set_by(args.overrides)
    if has_seed and args.seed is not None:
        raise ConfigError("--seed and seed= set the same thing. Give one of them.")
    cfg = load_task(name, args.overrides)
    refuse_unplayed(args.overrides, "play" if args.video is None else "video")
    if not has_seed:
        cfg.seed = args.seed or 0
    return cfg
