"""The `unilab-robot` command."""

from __future__ import annotations

import argparse
import dataclasses
import importlib.util
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import unilab_robot
from unilab_robot.errors import RobotError
from unilab_robot.unitree import loop
from unilab_robot.unitree.link import end_process
from unilab_robot.unitree.settings import Settings, check_range, flag_of

_PICTURES = (".png", ".svg", ".pdf")


def command() -> NoReturn:
    """The entry point, for a process that the command owns."""
    _hide_output_of_libraries()
    end_process(main())


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status."""
    args = _parser().parse_args(argv)
    try:
        return int(args.run(args))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except RobotError as error:
        message = str(error)
    except OSError as error:
        message = (
            f"Cannot use '{error.filename}': {error.strerror}." if error.filename else str(error)
        )
    print(f"error: {message}", file=sys.stderr)
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="unilab-robot",
        description="Run an exported policy on a Unitree Go2 or G1. It has not run on hardware.",
    )
    parser.add_argument("--version", action="version", version=unilab_robot.__version__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, add_arguments, run, summary in (
        ("run", _add_run_arguments, _run, "drive a Go2 or a G1 with an exported policy"),
        ("sim", _add_sim_arguments, _sim, "simulate a Go2 or a G1 on loopback, for run to drive"),
        ("replay", _add_replay_arguments, _replay, "compare a run's log with the model"),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        add_arguments(command)
        command.set_defaults(run=run)
    return parser


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", type=_path, help="what unilab export wrote")
    add("--interface", metavar="NAME", required=True, help="the robot's network, or lo for sim")
    add("--log", metavar="FILE", type=_path, help="a new file; by default one in robot_logs/")
    for setting in dataclasses.fields(Settings):
        unit, meaning = setting.metadata["unit"], setting.metadata["meaning"]
        text = f"{meaning}; {setting.default:g} by default"
        add(flag_of(setting.name), metavar=unit, type=float, default=setting.default, help=text)


def _run(args: argparse.Namespace) -> int:
    values = {setting.name: getattr(args, setting.name) for setting in dataclasses.fields(Settings)}
    return 128 + loop.run(args.folder, args.interface, Settings(**values), args.log)


def _add_sim_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", type=_path, help="what unilab export wrote")
    add("--interface", metavar="NAME", required=True, help="lo, and no other")
    add(
        "--delay",
        metavar="SECONDS",
        type=float,
        default=0,
        help="how late each command acts; 0 by default",
    )
    add(
        "--noise",
        metavar="FACTOR",
        type=float,
        default=1,
        help="scales the sensors' noise; 1 by default",
    )
    add("--window", action="store_true", help="show the robot in MuJoCo's viewer")


def _sim(args: argparse.Namespace) -> int:
    check_range("--delay", args.delay, 1, may_be_zero=True)
    check_range("--noise", args.noise, 20)  # Readings that repeat would count as silence.
    _require("mujoco")
    from unilab_robot.simulation.server import serve

    return 128 + serve(args.folder, args.interface, args.delay, args.noise, args.window)


def _add_replay_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", metavar="LOG", type=_path, help="what unilab-robot run wrote")
    add("--export", metavar="FOLDER", type=_path, help="by default the one that the log names")
    add("--start", metavar="SECONDS", type=float, default=0, help="leave out what came before")
    add(
        "--seconds",
        metavar="SECONDS",
        type=float,
        default=10,
        help="the most to compare; 10 by default",
    )
    add(
        "--out",
        metavar="FILE",
        type=_path,
        help="a PNG, SVG or PDF; by default a PNG beside the log",
    )


def _replay(args: argparse.Namespace) -> int:
    check_range("--start", args.start, 1e6, may_be_zero=True)
    check_range("--seconds", args.seconds, 600)
    picture = args.out or Path(f"{args.log.parent / args.log.stem}.png")
    if picture.suffix.lower() not in _PICTURES or not picture.parent.is_dir():
        raise RobotError(f"Cannot write '{picture}'. Name a PNG, SVG or PDF in an existing folder.")
    _require("mujoco", "matplotlib")
    from unilab_robot.simulation.plot import plot
    from unilab_robot.simulation.replay import compare

    comparison = compare(args.log, args.export, args.start, args.seconds)
    print(comparison.report())
    plot(comparison, picture)
    print(f"\nWrote {picture}")
    return 0


def _require(*modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise RobotError(
                f"This command needs {module}. Install unilab-robot with its extra 'sim', on Python"
                " 3.11 or later."
            )


def _hide_output_of_libraries() -> None:
    """Unitree's SDK prints a debugging line every two seconds, to the C library's own output."""
    own = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.stdout = os.fdopen(own, "w")
