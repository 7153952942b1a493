"""`unilab check`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from unilab.cli.common import print_table

if TYPE_CHECKING:
    from unilab.evaluation.check import Findings
    from unilab.evaluation.check.watch import Watch

_NUM_ENVS = 32


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help="a name from 'unilab list', or FILE.yaml")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="as for 'unilab train'")


def run(args: argparse.Namespace) -> int:
    from unilab.evaluation.check import check
    from unilab.runs.compose import load_task
    from unilab.runs.overrides import set_by
    from unilab.scene.cfg import resize

    task = args.task.removeprefix("task=")
    cfg = load_task(task, args.overrides)
    if ("env", "scene", "num_envs") not in set_by(args.overrides):
        resize(cfg.scene, _NUM_ENVS)
    found = check(cfg)
    print(
        f"{task} on {cfg.sim.backend}: {found.steps} steps of {cfg.scene.num_envs} environments\n"
    )
    header = ["kind", "term", "shape", "min", "max", "weight", "ms/call"]
    print_table([header, *map(_row, found.watches)])
    print("", *_verdict(found), sep="\n")
    return 0


def _verdict(found: Findings) -> Iterator[str]:
    seen = {warning.name for warning in found.warnings}
    for name, reason in found.expected.items():
        yield f"expected{'' if name in seen else ', but not seen'}: [{name}] {reason}"
    unexpected = [warning for warning in found.warnings if warning.name not in found.expected]
    for warning in unexpected:
        yield f"warning: {warning.text} [{warning.name}]"
    if unexpected:
        yield "If one is by design, give its name and the reason under env.expected_warnings."
    else:
        yield "No warnings."


def _row(watch: Watch) -> list[str]:
    ends = [f"{x:z.3g}" if watch.low <= watch.high else "" for x in (watch.low, watch.high)]
    idle = "once" if watch.mode == "startup" else "not called"
    return [
        watch.kind,
        watch.name + (f" ({watch.mode})" if watch.mode else ""),
        "" if watch.shape is None else "x".join(map(str, watch.shape)) or "scalar",
        ends[0],
        ends[1] if watch.finite else "not finite",
        "" if watch.weight is None else f"{watch.weight:g}",
        idle if watch.cost is None else f"{watch.cost * 1000:.3f}",
    ]
