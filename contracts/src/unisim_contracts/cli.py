"""`unisim-conformance`: runs the suite on one backend."""

from __future__ import annotations

import argparse
import collections
import sys
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path

from hypothesis.configuration import set_hypothesis_home_dir

from unisim import UnisimError, get_profile
from unisim_contracts.clause import Status
from unisim_contracts.clauses import CLAUSES
from unisim_contracts.results import disagreements, load_result, make_result, save_result
from unisim_contracts.runner import Conformance, Outcome, check_clause_name

_WIDTH = max(map(len, CLAUSES))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="unisim-conformance",
        description="Checks a backend against the unisim contract, one clause to a line.",
        epilog="Exit status: 0 if it conforms, 1 if it does not, 2 if the suite could not run.",
    )
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--backend", metavar="NAME", help="a built-in or registered backend")
    target.add_argument("--list", action="store_true", help="print the clauses and stop")
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: its training device)")
    parser.add_argument("--python", metavar="PATH", help="run the engine in a worker there")
    parser.add_argument("--quick", action="store_true", help="every clause, fewer random cases")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--clause", action="append", metavar="NAME", help="only this; may repeat")
    part.add_argument("--replay", metavar="SEQUENCE", help="the sequence that a failure printed")
    parser.add_argument("--json", type=Path, metavar="FILE", help="store the result")
    parser.add_argument("--expect", type=Path, metavar="FILE", help="fail if unlike this result")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    if args.list:
        for clause in CLAUSES.values():
            print(f"{clause.name:<{_WIDTH}}  {clause.summary}")
        return 0
    # Hypothesis would otherwise leave its caches in the working directory.
    with tempfile.TemporaryDirectory() as scratch:
        set_hypothesis_home_dir(scratch)
        try:
            return _run(args)
        except UnisimError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
        finally:
            set_hypothesis_home_dir(None)


def _run(args: argparse.Namespace) -> int:
    names = [check_clause_name(name) for name in args.clause or CLAUSES]
    stored = None if args.expect is None else load_result(args.expect)
    profile = get_profile(args.backend, args.python)
    with Conformance(profile, args.device, args.seed, args.quick) as suite:
        worker = f" in a worker ({python})" if (python := profile.find_python()) else ""
        print(f"{args.backend}{worker} on {suite.subject.device}, seed {args.seed}", flush=True)
        if args.replay is None:
            outcomes = [_show(suite.run(name)) for name in names]
        else:
            outcomes = [_show(suite.replay(args.replay))]
        result = make_result(suite.subject, outcomes)

    unchecked = result["declarations"]["unchecked_sensors"]
    if unchecked and len(outcomes) == len(CLAUSES):
        print(textwrap.fill(f"Not run, for want of a clause: sensors {', '.join(unchecked)}.", 100))
    counts = collections.Counter(outcome.status for outcome in outcomes)
    tally = ", ".join(f"{counts[status]} {status.value.lower()}" for status in Status)
    print(f"{tally}, in {sum(outcome.seconds for outcome in outcomes):.0f} s")
    if args.json is not None:
        save_result(args.json, result)
    differences = [] if stored is None else disagreements(result, stored)
    if differences:
        print(f"This run disagrees with {args.expect}:", *differences, sep="\n  ")
        print("If the change is meant, store the run with --json, then run unisim-support-matrix.")
    return int(bool(counts[Status.FAILED] or differences))


def _show(outcome: Outcome) -> Outcome:
    line = f"{outcome.status.value:<11}  {outcome.clause:<{_WIDTH}}  {outcome.seconds:5.1f} s"
    if outcome.status is Status.FAILED:
        line += "\n" + textwrap.indent(outcome.note, "    ")
    elif outcome.note:
        line += f"  {outcome.note}"
    print(line, flush=True)
    return outcome
