"""Lists each public name of mjlab 1.6.0 as present, adapted, named or missing.

    python benchmarks/mjlab_parity.py [--environments FOLDER]

mjlab is installed into an environment of its own. A name is present if its values and ours agree
within 1e-5: those of a term on the same UniLab environment, of a helper on random inputs, of a tile
at random points, and of an event, action, actuator, sensor, command or curriculum in the same task,
built by each framework. A name with no value to compare, such as a random tile, is present if a
task that uses it steps here. Among those tasks are mjlab's own. What we have under the same name
and did not run is only named.
"""

from __future__ import annotations

import argparse
import ast
import dataclasses
import importlib
import inspect
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import verdict
from parity import configs, grounds, helpers, terms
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
ADAPTED = {
    *("terrain_levels_vel", "terrain_edge_reached", "height_scan", "apply_body_impulse"),
    *("Distribution", "Operation", "MotionLoader", "Actuator"),
    *("LearnedMlpActuator", "LearnedMlpActuatorCfg", "out_of_terrain_bounds"),
    *("HfPyramidSlopedTerrainCfg", "HfWaveTerrainCfg", "BoxNarrowBeamsTerrainCfg"),
}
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


def scenario_differences(script: str, their_python: Path) -> dict[str, float]:
    errors: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        for package, python in (("mjlab", their_python), ("unilab", sys.executable)):
            command = [python, HERE / "parity" / script, package, Path(folder, package)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        theirs, ours = (dict(np.load(Path(folder, f"{name}.npz"))) for name in ("mjlab", "unilab"))
    for (key, wanted), (own_key, found) in zip(theirs.items(), ours.items(), strict=True):
        for name in {*key.split()[1:]} & {*own_key.split()}:
            errors[name] = max(errors.get(name, 0), helpers.difference(wanted, found))
    return errors


def names_in(value: Any) -> Iterator[str]:
    """The classes and functions that a config is made of."""
    if dataclasses.is_dataclass(value):
        yield from (cls.__name__ for cls in type(value).__mro__)
        value = vars(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from names_in(item)
    elif callable(value):
        yield getattr(value, "__name__", type(value).__name__)


def names_that_step(theirs: dict[str, Any]) -> set[str]:
    names, port = set(), configs.Port(Path(inspect.getfile(sys.modules["mjlab"])).parent)
    for source in (configs.environments(port), grounds.environments(theirs)):
        for label, env in source:
            commands = map(env.command_manager.get_term, env.command_manager.active_terms)
            names |= {*names_in(env.cfg), *(type(command).__name__ for command in commands)}
            print(f"It builds and steps: {label}")
    return names


def status_of(name: str, ours: Any, error: float | None, has_stepped: bool) -> str:
    if name in ADAPTED or name in RENAMED:
        return "adapted"
    if not hasattr(ours, name):
        return "missing"
    if error is None:
        return "present with no value" if has_stepped else "named"
    return "present" if error <= TOLERANCE else f"DIFFERS by {error:.2g}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--environments", type=Path, default=HERE.parent / ".venv-peers")
    folder = parser.parse_args().environments.absolute() / "mjlab"
    python = python_of(folder, PEERS["mjlab"])
    sys.path += map(str, folder.glob("lib/*/site-packages"))
    found = {group: public_names(group) for group in GROUPS}
    theirs = {name: item for names in found.values() for name, item in names.items()}
    errors = helpers.differences(theirs) | terms.differences(theirs) | grounds.differences(theirs)
    for script in ("scenarios.py", "commands.py"):
        errors |= scenario_differences(script, python)
    stepped = names_that_step(theirs)
    totals: Counter[str] = Counter()
    for group, names in found.items():
        statuses = {
            name: status_of(name, GROUPS[group], errors.get(name), name in stepped)
            for name in names
        }
        totals.update(status.partition(" by ")[0] for status in statuses.values())
        print(f"\nmjlab.{group}")
        for status in sorted(set(statuses.values())):
            listed = [name for name in names if statuses[name] == status]
            print(f"  {status}, {len(listed)}: {' '.join(listed)}")
    share = (totals["present"] + totals["present with no value"]) / totals.total()
    print(f"\n{dict(totals)}. {share:.0%} are present: {verdict(share >= NEEDED, f'{NEEDED:.0%}')}")
    sys.exit(share < NEEDED or "DIFFERS" in totals)
