"""What several commands share."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unilab.runs.unread import Use
    from unilab.training.trained import TrainedRun


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    """An argument type for numbers from `low` up to, but not including, `high`."""

    def parse(text: str) -> Any:
        value = kind(text)
        if not low <= value < high:
            raise argparse.ArgumentTypeError(f"{text} is not in the range [{low}, {high})")
        return value

    parse.__name__ = kind.__name__
    return parse


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", metavar="DIR", help="a folder that 'unilab train' wrote")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="such as backend=genesis")
    parser.add_argument("--checkpoint", metavar="FILE", help="use this one, not the latest")


def add_seed_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=number(int, 0, 2**63), help="default: 0")


def open_run(args: argparse.Namespace, use: Use) -> TrainedRun:
    """The run, unless one of the overrides would have no effect on `use`."""
    from unilab.errors import ConfigError
    from unilab.runs.overrides import set_by
    from unilab.runs.run_folder import RunFolder
    from unilab.runs.unread import refuse_unread
    from unilab.training.trained import TrainedRun

    if getattr(args, "seed", None) is not None and ("env", "seed") in set_by(args.overrides):
        raise ConfigError("--seed and seed= set the same thing. Give one of them.")
    run = TrainedRun(args.run_dir, args.overrides, args.checkpoint)
    refuse_unread(RunFolder(args.run_dir).read_record()["config"], args.overrides, use)
    return run


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
