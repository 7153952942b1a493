"""`unilab compare`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from unilab.cli.common import add_seed_argument, number, print_table

_MOST_PRINTED_KEYS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", metavar="DIR", help="a run, or a folder of runs such as a sweep")
    add(
        "--episodes",
        type=number(int, 1),
        help="score each run on this many episodes, as 'unilab eval' does, and not by its curves",
    )
    add_seed_argument(parser)
    add("--out", metavar="FILE.html", help="default: compare.html, in DIR if there is just one")
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from unilab.errors import ConfigError, blaming
    from unilab.experiments.compare import groups, page, report, tables
    from unilab.files import write_atomically
    from unilab.pages.html import writable

    if args.seed is not None and not args.episodes:
        raise ConfigError("--seed has no effect, since no episode is played. Add --episodes.")
    paths, seed = groups.find_runs(args.runs), args.seed or 0
    home = Path(args.runs[0] if len(args.runs) == 1 else ".")
    out = writable(Path(args.out or home / "compare.html").expanduser())
    runs, scores = [groups.read_run(path) for path in paths], {}
    for one in tqdm(runs, unit="run", leave=False, disable=None if args.episodes else True):
        with blaming(f"The run '{one.path}'"):
            scores[one] = (
                report.evaluation_scores(one, args.episodes, seed)
                if args.episodes
                else report.training_scores(one)
            )
    grouped = groups.group_runs(runs)
    found = report.make_report(grouped, scores, args.episodes, seed) | {"page": str(out)}
    title = args.runs[0] if len(args.runs) == 1 else f"{len(runs)} runs"
    write_atomically(out, page.render(found, grouped, title).encode(errors="replace"))
    if args.json:
        print(json.dumps(found, indent=2))
        return 0
    print_table(tables.runs_table(found))
    if config := tables.config_table(found):
        print()
        print_table(config[: _MOST_PRINTED_KEYS + 1])
        if (more := len(config) - 1 - _MOST_PRINTED_KEYS) > 0:
            print(f"The page has {more} more.")
    print()
    print_table(tables.scores_table(found))
    print("", tables.method(found), *found["notes"], f"Wrote {out}", sep="\n")
    return 0
