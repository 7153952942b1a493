"""`unilab crosscheck`."""

from __future__ import annotations

import argparse
import json
import sys

from unilab.cli.common import add_run_arguments, add_seed_argument, number, open_run, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    add = parser.add_argument
    add("--backends", metavar="A,B", type=_names, help="default: all that can run here")
    add("--episodes", type=number(int, 1), default=32, help="on each engine; default: 32")
    add("--seconds", type=number(float, 0.01), help="of each episode; default: 10 at most")
    add_seed_argument(parser)
    add(
        "--min-score",
        metavar="X",
        type=number(float, 0),
        help="fail unless every other engine earns this share of the training engine's return",
    )
    add("--out", metavar="FILE.html", help="default: crosscheck.html in DIR")
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from unilab.evaluation.crosscheck import crosscheck, wording

    trained = open_run(args, "crosscheck")
    report = crosscheck(
        trained,
        backends=args.backends,
        episodes=args.episodes,
        seconds=args.seconds,
        seed=args.seed or 0,
        min_score=args.min_score,
        out=args.out or trained.run_dir / "crosscheck.html",
    )
    verdict = report["verdict"]
    if args.json:
        print(json.dumps(report, indent=2))
    else:
        print(wording.heading(report), end="\n\n")
        if wording.ran(report):
            print_table(wording.results_table(report))
        if gaps := wording.gaps(report):
            print("\nNot measured:", *(f"  {what}: {why}" for what, why in gaps), sep="\n")
        print(f"\n{verdict['headline']}", *(f"  {line}" for line in verdict["details"]), sep="\n")
        print(f"\nWrote {report['page']}")
    if not report["passed"]:
        sys.stdout.flush()
        print(f"error: The crosscheck did not pass. {verdict['headline']}", file=sys.stderr)
    return int(not report["passed"])


def _names(text: str) -> list[str]:
    if names := text.replace(",", " ").split():
        return names
    raise argparse.ArgumentTypeError("name at least one backend")
