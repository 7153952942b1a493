"""Writes the package for a recipe."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import keyword
import math
import os
import re
import shutil
import string
import textwrap
from pathlib import Path
from typing import Any

import yaml

import unilab
from unilab.envs.registry import ENTRY_POINT_GROUP, list_tasks
from unilab.errors import ConfigError
from unilab.files import replacing
from unilab.scaffold.model import write_model
from unilab.scaffold.recipe import Recipe, patterns, short

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "gitignore": ".gitignore",
    "init.py": "src/{module}/__init__.py",
    "terms.py": "src/{module}/terms.py",
    "task.yaml": "src/{module}/{name}.yaml",
    "test_task.py": "tests/test_{module}.py",
}
_LICENCE = re.compile(r"(.*[-_.])?(licen[sc]e|copying|notice)s?([-_.].*)?", re.IGNORECASE)


def module_of(name: str) -> str:
    return name.replace("-", "_")


def check_name(name: str) -> None:
    """Raises unless `name` is free as a folder here, a task and a module."""
    module = module_of(name)
    if not re.fullmatch(r"[A-Za-z]([\w-]{0,62}[A-Za-z0-9])?", name, re.ASCII):
        raise ConfigError(
            f"'{name}' cannot name a package. Use up to 64 letters, digits, '_' and '-', starting"
            " with a letter, as in my_robot. Its folder is made in the current one."
        )
    if os.path.lexists(name):
        raise ConfigError(f"'{name}' exists already. Choose another name, or move it away.")
    if name in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP).names:
        return  # An earlier try, which installing this one replaces.
    if name in list_tasks():
        raise ConfigError(f"A task named '{name}' exists already. Choose another name.")
    found = importlib.util.find_spec(module)
    installed = any(importlib.metadata.distributions(name=name))
    if keyword.iskeyword(module) or installed or (found and found.origin):
        raise ConfigError(f"'{module}' already means something in Python. Choose another name.")


def write_package(name: str, recipe: Recipe, file: Path) -> list[Path]:
    """Makes the folder `name`, whole or not at all. Returns the licences that it copied."""
    module, licences = module_of(name), _licences(file)
    values = {"name": name, "module": module, "version": unilab.__version__, **_numbers(recipe)}
    with replacing(Path(name).absolute()) as draft:
        source = draft / "src" / module
        write_model(recipe.spec, source / "robot/robot.xml")
        for licence in licences:
            shutil.copyfile(licence, source / "robot" / licence.name)
        shutil.copyfile(
            Path(unilab.__file__).parent / "tasks/velocity/_walk.yaml", source / "_walk.yaml"
        )
        for template, place in _FILES.items():
            text = (Path(__file__).parent / f"templates/{template}.in").read_text("utf-8")
            path = draft / place.format(name=name, module=module)
            path.parent.mkdir(exist_ok=True)
            path.write_text(_Template(text).substitute(values).replace(" \n", "\n"), "utf-8")
        check_name(name)
    return licences


class _Template(string.Template):
    delimiter = "%"


def _licences(file: Path) -> list[Path]:
    """Those nearest to the model: beside it, or in the two folders above, up to its package's."""
    for folder in Path(os.path.normpath(file.absolute())).parents[:3]:
        found = [p for p in sorted(folder.glob("*")) if _LICENCE.fullmatch(p.name) and p.is_file()]
        if found or (folder / "package.xml").exists() or (folder / ".git").exists():
            return found
    return []


def _flow(value: Any, indent: int = 0) -> str:
    """YAML on one line, or else on lines of its own at `indent`."""
    text = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=math.inf)
    text = text.strip()[1:-1]
    if len(text) < 60 or not indent:
        return text
    text = yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=80 - indent)
    return "\n" + textwrap.indent(text.strip(), " " * indent)


def _numbers(recipe: Recipe) -> dict[str, Any]:
    size, stance, legs = recipe.size, recipe.stance, recipe.legs
    slower = math.sqrt(size)
    # A large robot is asked for a Go1's speeds, and a small one for the same Froude number.
    pace = 1.0 if size > 0.8 else slower
    actuators = ""
    for servo, joints in recipe.servos.items():
        actuators += "            - _target_: BuiltinPositionActuatorCfg\n"
        actuators += f"              target_names_expr: {_flow(patterns(joints), 16)}\n"
        for key, value in vars(servo).items():
            actuators += f"              {key}: {_flow(value)}\n" * (value is not None)
    bent = dict(zip(patterns(stance.pose), stance.pose.values(), strict=True))
    scaled = {
        "distance": 1.4 * size,
        "start_height": stance.height + 0.005,
        "height": stance.height,
        "minimum_height": 0.55 * stance.height,
        "swing_height": 0.08 * min(size, slower),
        "rest_height": stance.foot_height,
        "gait_std": 0.08 * min(size, slower),
        "stride_std": 0.18 * min(size, slower),
        "gamma": 0.94 ** (1 / slower),
    }
    spans = {"first_x": 0.6, "first_y": 0.4, "last_x": 1.2, "last_y": 0.7, "push": 0.6}
    held = len(recipe.stepping) < sum(map(len, recipe.servos.values()))
    return {
        **{key: _flow(short(value)) for key, value in scaled.items()},
        **{key: [short(-most * pace), short(most * pace)] for key, most in spans.items()},
        "payload": [short(-0.5 * recipe.weight), short(recipe.weight)],
        "period": round(0.4 * slower * 25) / 25,
        "base": _flow(patterns([recipe.base])),
        "pose": _flow(bent, 12),
        "foot_geoms": _flow(patterns(geom for leg in legs for geom in leg.geoms), 14),
        "foot_sites": _flow([leg.site for leg in legs], 12),
        "offsets": [leg.offset for leg in legs],
        "actuators": actuators.rstrip(),
        "stepping": _flow(patterns(recipe.stepping), 8) if held else "[.*]",
        "action_scale": _flow(recipe.action_scale),
        "hold": "\n    hold_other_joints: {func: hold_default_pose, mode: reset}" * held,
        "standing_time": 2.0 if len(legs) > 2 else 0.3,  # A biped topples with no policy.
        "mass": short(recipe.mass),
        "leg_length": short(recipe.leg_length),
    }
