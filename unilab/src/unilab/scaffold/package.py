"""Writes the package for a recipe."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import keyword
import os
import re
import shutil
import string
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import unilab
from unilab.envs import make_manager_based_rl_env
from unilab.envs.registry import ENTRY_POINT_GROUP, list_tasks
from unilab.errors import ConfigError
from unilab.files import replacing
from unilab.runs.compose import load_task
from unilab.scaffold import arm as arms
from unilab.scaffold.model import write_model
from unilab.scaffold.recipe import Recipe
from unilab.scaffold.reference import RECIPE_FILE, ROBOT, assign
from unilab.scaffold.servos import short
from unilab.scaffold.task import scaled_task
from unilab.scaffold.yaml_text import yaml_text
from unilab.training.symmetry import AsymmetryError, find_mirrors

_MODEL_FILE = f"{ROBOT}.model_file"
_TEMPLATES = Path(__file__).with_name("templates")
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "{kind}/README.md": "README.md",
    "gitignore": ".gitignore",
    "init.py": "src/{module}/__init__.py",
    "{kind}/terms.py": "src/{module}/terms.py",
    "{kind}/test_task.py": "tests/test_{module}.py",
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


@dataclass(frozen=True)
class Written:
    licences: list[Path]
    """Those that were copied."""
    asymmetry: str | None
    """Why symmetry is off, if it is."""


def write_package(name: str, recipe: Recipe | arms.Arm, file: Path) -> Written:
    """Makes the folder `name`, whole or not at all."""
    module, licences = module_of(name), _licences(file)
    values = {"name": name, "module": module, "version": unilab.__version__}
    with replacing(Path(name).absolute()) as draft:
        source = draft / "src" / module
        write_model(recipe.spec, source / "robot/robot.xml")
        for licence in licences:
            shutil.copyfile(licence, source / "robot" / licence.name)
        task, asymmetry = source / f"{name}.yaml", None
        if isinstance(recipe, Recipe):
            kind, asymmetry = "walk", _write_task(task, recipe)
            values["standing_time"] = "2.0" if len(recipe.legs) > 2 else "0.3"  # A biped topples.
        else:
            kind = "reach"
            _write_reaching_task(task, recipe)
        for template, place in _FILES.items():
            text = (_TEMPLATES / f"{template.format(kind=kind)}.in").read_text("utf-8")
            path = draft / place.format(name=name, module=module)
            path.parent.mkdir(exist_ok=True)
            path.write_text(_Template(text).substitute(values), "utf-8")
        check_name(name)
    return Written(licences, asymmetry)


def _write_task(path: Path, recipe: Recipe) -> str | None:
    """Returns why symmetry is off, if it is."""
    shutil.copyfile(RECIPE_FILE, path.with_name(RECIPE_FILE.name))
    task, module = scaled_task(recipe), path.parent.name
    # The package is not installed yet, so the task is tried without what it would import.
    assign(task, _MODEL_FILE, str(path.parent / "robot/robot.xml"))
    path.write_text(yaml_text(task), "utf-8")
    asymmetry = _asymmetry(path)

    height = short(recipe.stance.height - recipe.stance.foot_height)
    params = {"feet": "${env.rewards.gait.params.feet}", "height": height}
    own_term = {"func": f"{module}.terms.height_error", "weight": -2, "params": params}
    assign(task, "env.rewards.height", own_term)
    assign(task, _MODEL_FILE, f"package://{module}/robot/robot.xml")
    assign(task, "overlays.algo=ppo.algo.symmetry", asymmetry is None)
    header = (
        "The robot follows a joystick, from what a real one can sense. These numbers suit its mass,"
        f" {recipe.mass:.3g} kg, and its legs, {recipe.leg_length:.3g} m. {RECIPE_FILE.name} has"
        " the rest. The first entry of collisions is the whole body, and the second is the feet."
    )
    header += f" Symmetry is off. {asymmetry}" if asymmetry else ""
    _write_yaml(path, header, task)
    return asymmetry


def _write_reaching_task(path: Path, arm: arms.Arm) -> None:
    shutil.copyfile(arms.RECIPE_FILE, path.with_name(arms.RECIPE_FILE.name))
    task, module = arms.reaching_task(arm), path.parent.name
    own_term = {"func": f"{module}.terms.overspeed", "weight": -0.05, "params": {"limit": 1.5}}
    assign(task, "env.rewards.overspeed", own_term)
    assign(task, _MODEL_FILE, f"package://{module}/robot/robot.xml")
    header = (
        f"The arm reaches for a point. These numbers suit its mass, {arm.mass:.3g} kg, and its"
        f" length, {arm.length:.3g} m. {arms.RECIPE_FILE.name} has the rest."
    )
    _write_yaml(path, header, task)


def _write_yaml(path: Path, header: str, task: dict[str, Any]) -> None:
    comment = textwrap.fill(header, 100, initial_indent="# ", subsequent_indent="# ")
    path.write_text(f"{comment}\n{yaml_text(task)}", "utf-8")


def _asymmetry(task: Path) -> str | None:
    """What training with symmetry would refuse."""
    cfg = load_task(str(task), ["env.scene.num_envs=1", "training.device=cpu"])
    with make_manager_based_rl_env(cfg) as env:
        try:
            find_mirrors(env, env.observation_manager.groups)
        except AsymmetryError as error:
            return error.cause
    return None


class _Template(string.Template):
    delimiter = "%"


def _licences(file: Path) -> list[Path]:
    """Those nearest to the model: beside it, or in the two folders above, up to its package's."""
    for folder in Path(os.path.normpath(file.absolute())).parents[:3]:
        found = [p for p in sorted(folder.glob("*")) if _LICENCE.fullmatch(p.name) and p.is_file()]
        if found or (folder / "package.xml").exists() or (folder / ".git").exists():
            return found
    return []
