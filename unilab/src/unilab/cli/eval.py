"""`unilab eval`."""

from __future__ import annotations

import argparse
import json

from unilab.cli.common import add_run_arguments, add_seed_argument, number, open_run, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--episodes", type=number(int, 1), default=64, help="default: 64")
    add_seed_argument(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from unilab.evaluation.evaluate import evaluate
    from unilab.evaluation.evidence import levels_text

    result = evaluate(open_run(args, "eval"), args.episodes, args.seed or 0)
    if args.json:
        print(json.dumps(result, indent=2))
        return 0
    print("{task} on {backend}, iteration {iteration}, seed {seed}".format(**result))
    levels, (low, high) = result["terrain_levels"], result["fall_rate_interval"]
    print_table(
        [
            *([("terrain levels", levels_text(levels))] if levels else ()),
            ("return", "{return:.2f} +- {return_std:.2f}".format(**result)),
            ("episode length", "{episode_seconds:.1f} s".format(**result)),
            ("falls", "{falls} of {episodes} episodes ({diverged} diverged)".format(**result)),
            ("fall rate", f"{100 * low:.0f} to {100 * high:.0f} %, with 95 % confidence"),
            *((name, f"{error:.3f}") for name, error in result["tracking_error"].items()),
        ]
    )
    return 0
