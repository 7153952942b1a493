"""Lists each public name of mjlab 1.6.0 as present, adapted, named or missing.

    python benchmarks/mjlab_parity.py [--environments FOLDER]

mjlab is installed into an environment of its own, and imported from there. A term is present if its
function and ours agree within 1e-5 at every step, on the same UniLab environment, and are not
constant. A helper is present if they agree on random inputs. What we have under the same name and
is not compared here, such as a config class or an event, is only named.
"""

from __future__ import annotations

import argparse
import ast
import importlib
import inspect
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from common import verdict
from parity import helpers, terms
from peers import HERE, PEERS, python_of

import unilab
from unilab import compat, mdp
from unilab._renamed import RENAMED

GROUPS = {
    "envs.mdp": mdp,
    "envs.mdp.dr": mdp.dr,
    "tasks.velocity.mdp": mdp,
    "tasks.tracking.mdp": mdp,
    "tasks.manipulation.mdp": mdp,
    "sensor": unilab,
    "actuator": unilab,
    "terrains": unilab,
    "utils.lab_api.math": compat,
}
ADAPTED = {"terrain_levels_vel", "height_scan", "apply_body_impulse"}
"""docs/mjlab.md gives each difference."""
TOLERANCE, NEEDED = 1e-5, 0.9


def public_names(group: str) -> dict[str, Any]:
    module = importlib.import_module(f"mjlab.{group}")
    if group.endswith("math"):  # Its compiled functions do not say where they come from.
        defined = ast.parse(inspect.getsource(module)).body
        names = [node.name for node in defined if isinstance(node, ast.FunctionDef)]
    else:
        home = f"mjlab.{group}"
        names = [
            n for n, x in vars(module).items() if getattr(x, "__module__", "").startswith(home)
        ]
    return {name: getattr(module, name) for name in names if not name.startswith("_")}


def status_of(name: str, ours: Any, error: float | None) -> str:
    if name in ADAPTED or name in RENAMED:
        return "adapted"
    if not hasattr(ours, name):
        return "missing"
    if error is None:
        return "named"
    return "present" if error <= TOLERANCE else f"DIFFERS by {error:.2g}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--environments", type=Path, default=HERE.parent / ".venv-peers")
    folder = parser.parse_args().environments.absolute() / "mjlab"
    python_of(folder, PEERS["mjlab"])
    sys.path += map(str, folder.glob("lib/*/site-packages"))
    found = {group: public_names(group) for group in GROUPS}
    theirs = {name: item for names in found.values() for name, item in names.items()}
    errors = helpers.differences(theirs) | terms.differences(theirs)
    totals: Counter[str] = Counter()
    for group, names in found.items():
        statuses = {name: status_of(name, GROUPS[group], errors.get(name)) for name in names}
        totals.update(status.split()[0] for status in statuses.values())
        print(f"\nmjlab.{group}")
        for status in sorted(set(statuses.values())):
            listed = [name for name in names if statuses[name] == status]
            print(f"  {status}, {len(listed)}: {' '.join(listed)}")
    share = totals["present"] / totals.total()
    print(f"\n{dict(totals)}. {share:.0%} are present: {verdict(share >= NEEDED, f'{NEEDED:.0%}')}")
    sys.exit(share < NEEDED or "DIFFERS" in totals)
