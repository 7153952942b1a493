"""Builds and steps mjlab's own task configs in UniLab.

Their files are read from mjlab's environment and run as they are, but for two changes: each import
is answered from UniLab, and whatever touches `sim` or `viewer` is left out.
"""

from __future__ import annotations

import ast
import builtins
import functools
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

import unilab as ul
from unilab import compat, mdp

_SECTIONS = ("sim", "viewer")
_ROBOTS = ("unitree_go1.go1", "unitree_g1.g1", "i2rt_yam.yam")
_CLIP = "package://unilab/tasks/tracking/g1_walk.npz"
TASKS = {
    "velocity.config.go1": ("unitree_go1_flat_env_cfg", "unitree_go1_rough_env_cfg"),
    "velocity.config.g1": ("unitree_g1_flat_env_cfg", "unitree_g1_rough_env_cfg"),
    "tracking.config.g1": ("unitree_g1_flat_tracking_env_cfg",),
    "manipulation.config.yam": ("yam_lift_cube_env_cfg", "yam_multi_cube_seg_env_cfg"),
}
STEPS, ENVS = 30, 4


class _WithoutSections(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> Any:
        node.keywords = [keyword for keyword in node.keywords if keyword.arg not in _SECTIONS]
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> Any:
        if ast.unparse(node.targets[0]).startswith(tuple(f"cfg.{name}." for name in _SECTIONS)):
            return ast.copy_location(ast.Pass(), node)
        return self.generic_visit(node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        return None if node.module in (f"mjlab.{name}" for name in _SECTIONS) else node


class Port:
    """Runs the modules of mjlab's configs, each once."""

    def __init__(self, package: Path) -> None:
        self._package = package
        self.load = functools.cache(self._load)

    def _load(self, module: str) -> dict[str, Any]:
        path = self._package / f"{module.replace('.', '/')}.py"
        tree = _WithoutSections().visit(ast.parse(path.read_text()))
        scope = {
            "__name__": __name__,
            "__builtins__": vars(builtins) | {"__import__": self._import},
        }
        exec(compile(tree, path, "exec"), scope)
        return scope

    def _import(self, name: str, *context: Any) -> Any:
        if not name.startswith("mjlab"):
            return __import__(name, *context)
        module, wanted = name.removeprefix("mjlab."), context[2]
        if module.endswith("_env_cfg"):
            return SimpleNamespace(**self.load(module))
        if module == "asset_zoo.robots":
            robots = [self.load(f"{module}.{robot}_constants") for robot in _ROBOTS]
            return SimpleNamespace(**{key: x for robot in robots for key, x in robot.items()})
        homes = (SimpleNamespace(MJLAB_SRC_PATH=self._package), ul, mdp, compat)
        return SimpleNamespace(
            **{key: getattr(home, key) for key in wanted for home in homes if hasattr(home, key)}
        )


def environments(port: Port) -> Iterator[tuple[str, ul.ManagerBasedRlEnv]]:
    """Each task's environment, once it has stepped with finite results."""
    for package, makers in TASKS.items():
        for maker in makers:
            cfg = port.load(f"tasks.{package}.env_cfgs")[maker]()
            cfg.scene.num_envs = ENVS
            if "motion" in cfg.commands:  # mjlab takes the clip from its command line.
                cfg.commands["motion"].motion_file = _CLIP
            with ul.make_manager_based_rl_env(cfg) as env:
                env.reset()
                for _ in range(STEPS):
                    reward = env.step(torch.randn_like(env.action_manager.action)).reward
                    if not reward.isfinite().all() or env.sim.backend.diverged.any():
                        raise SystemExit(f"{maker} diverged.")
                yield maker, env
