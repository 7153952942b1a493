"""`unilab play`."""

from __future__ import annotations

import argparse
import math

from unilab.cli.common import add_run_arguments, number, open_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--video", metavar="FILE.mp4", help="film it, which needs no screen")
    parser.add_argument(
        "--seconds", type=number(float, 0.01), help="default: 10 for a video, else until Ctrl-C"
    )
    parser.add_argument("--seed", type=number(int, 0), default=0, help="default: 0")
    parser.add_argument("--port", type=number(int, 1, 65536), default=8080, help="default: 8080")


def run(args: argparse.Namespace) -> int:
    trained = open_run(args)
    if args.video is not None:
        from unilab.viewer.video import record_video

        print(f"Wrote {record_video(trained, args.video, args.seconds or 10.0, args.seed)}")
    else:
        from unilab.viewer.browser import serve

        serve(trained, args.port, args.seconds or math.inf, args.seed)
    return 0
