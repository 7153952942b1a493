"""`unilab play`."""

from __future__ import annotations

import argparse
import math

from unilab.cli.common import add_run_arguments, add_seed_argument, number, open_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--video", metavar="FILE.mp4", help="film it, which needs no screen")
    parser.add_argument(
        "--seconds", type=number(float, 0.01), help="default: 10 for a video, else until Ctrl-C"
    )
    add_seed_argument(parser)
    where.add_argument("--port", type=number(int, 1, 65536), help="default: 8080")


def run(args: argparse.Namespace) -> int:
    trained, seed = open_run(args, "play" if args.video is None else "video"), args.seed or 0
    if args.video is not None:
        from unilab.viewer.video import record_video

        print(f"Wrote {record_video(trained, args.video, args.seconds or 10.0, seed)}")
    else:
        from unilab.viewer.browser import serve

        serve(trained, args.port or 8080, args.seconds or math.inf, seed)
    return 0
