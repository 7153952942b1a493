"""`unilab eval`."""

from __future__ import annotations

import argparse
import json

from unilab.cli.common import add_run_arguments, number, open_run, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--episodes", type=number(int, 1), default=64, help="default: 64")
    parser.add_argument("--seed", type=number(int, 0), default=0, help="default: 0")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from unilab.evaluation.evaluate import evaluate

    result = evaluate(open_run(args), args.episodes, args.seed)
    if args.json:
        print(json.dumps(result, indent=2))
        return 0
    print("{task} on {backend}, iteration {iteration}, seed {seed}".format(**result))
    print_table(
        [
            ("return", "{return:.2f} +- {return_std:.2f}".format(**result)),
            ("episode length", "{episode_seconds:.1f} s".format(**result)),
            ("falls", "{falls} of {episodes} episodes ({diverged} diverged)".format(**result)),
            *((name, f"{error:.3f}") for name, error in result["tracking_error"].items()),
        ]
    )
    return 0
