"""`unilab train`."""

from __future__ import annotations

import argparse
import shlex


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="key=value",
        help="task=NAME or task=FILE.yaml, then any of backend=, algo=, seed=, env.*, algo.*"
        " and training.*",
    )
    parser.add_argument("--resume", metavar="DIR", help="go on from a run's latest checkpoint")


def run(args: argparse.Namespace) -> int:
    from unilab.training.compose import load_run

    cfg = load_run(None, args.overrides) if args.resume is None else None

    # Loading the learner takes seconds, which a mistyped key need not wait for.
    from unilab.training.train import resume, train

    result = resume(args.resume, args.overrides) if cfg is None else train(cfg)
    folder = shlex.quote(str(result.run_dir))
    if result.diverged_rows:
        print(f"{result.diverged_rows} episodes diverged and were reset: see diverged.safetensors.")
    if result.stopped_by is not None:
        print(f"Saved iteration {result.iteration}. Go on with: unilab train --resume {folder}")
        return 128 + result.stopped_by
    print(f"Trained for {result.iteration} iterations. Watch it with: unilab play {folder}")
    return 0
