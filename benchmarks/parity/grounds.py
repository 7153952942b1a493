"""Compares the tiles that are not random, and steps a Go2 on every kind."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import mujoco
import numpy as np
import torch

import unilab as ul
import unisim
from unilab import mdp

RISE = {"step_height_range": (0.02, 0.1), "step_width": 0.3}
TILES: dict[str, dict[str, Any]] = {
    "HfPyramidSloped": {"slope_range": (0, 0.4), "platform_width": 2.0, "border_width": 0.3},
    "HfRandomUniform": {"noise_range": (0.02, 0.1), "downsampled_scale": 0.4},
    "HfWave": {"amplitude_range": (0, 0.2), "num_waves": 3},
    "HfDiscreteObstacles": {
        "obstacle_width_range": (0.3, 1),
        "obstacle_height_range": (0.05, 0.2),
        "num_obstacles": 20,
    },
    "HfPerlinNoise": {"height_range": (0, 0.3)},
    "BoxPyramidStairs": RISE,
    "BoxInvertedPyramidStairs": RISE | {"holes": True},
    "BoxRandomGrid": {"grid_width": 0.7, "grid_height_range": (0, 0.1)},
    **{
        f"Box{kind}": {}
        for kind in (
            *("Flat", "RandomSpread", "OpenStairs", "RandomStairs"),
            *("SteppingStones", "NarrowBeams", "TiltedGrid", "NestedRings"),
        )
    },
}
NOT_RANDOM = (
    *("BoxFlat", "BoxPyramidStairs", "BoxInvertedPyramidStairs"),
    *("BoxOpenStairs", "BoxNestedRings"),
)
"""The beams, and the two such kinds of height field, are adapted."""
SIZE = (8.0, 8.0)


def differences(theirs: Mapping[str, Any]) -> dict[str, float]:
    """The largest difference in height, at random points off the outermost cell of the grid."""
    rng, errors = np.random.default_rng(0), {}
    frames: list[dict[str, float]] = [{}, {"border_width": 1.0, "platform_width": 3.0}]
    frames += [{"border_width": 0.4, "platform_width": 1.5}]
    for kind in NOT_RANDOM:
        name, found = f"{kind}TerrainCfg", []
        for frame, difficulty in itertools.product(frames, (0.0, 0.35, 0.6, 1.0)):
            settings = {} if kind == "BoxFlat" else TILES[kind] | frame
            settings.pop("holes", None)  # Those of mjlab have no floor.
            points = rng.uniform(-3.9, 3.9, (500, 2))
            wanted = their_heights(theirs[name](size=SIZE, **settings), difficulty, points)
            own = our_heights(getattr(ul, name)(**settings), difficulty, points)
            found.append(abs(wanted - own).max())
        errors[name] = max(found)
    return errors


def their_heights(tile: Any, difficulty: float, points: np.ndarray) -> np.ndarray:
    spec, top, down = mujoco.MjSpec(), 10.0, np.array([0, 0, -1.0])
    spec.worldbody.add_body(name="terrain")
    tile.function(difficulty, spec, np.random.default_rng(0))
    model = spec.compile()
    data, geom = mujoco.MjData(model), np.zeros(1, np.int32)
    mujoco.mj_kinematics(model, data)
    starts = np.column_stack([points + np.array(SIZE) / 2, np.full(len(points), top)])
    return top - np.array([mujoco.mj_ray(model, data, p, down, None, 1, -1, geom) for p in starts])


def our_heights(tile: ul.SubTerrainCfg, difficulty: float, points: np.ndarray) -> np.ndarray:
    grid = ul.TerrainGeneratorCfg(
        sub_terrains={"it": tile}, size=SIZE, num_rows=1, difficulty_range=(difficulty, difficulty)
    )
    ground = unisim.Ground(grid._lay_out(torch.Generator())[0], torch.device("cpu"))
    return ground.at(torch.tensor(points.T).float())[0].numpy()


def environments(theirs: Mapping[str, Any]) -> Iterator[tuple[str, ul.ManagerBasedRlEnv]]:
    cfg = ul.load_task("go2_joystick", ["terrain=rough", f"env.scene.num_envs={len(TILES)}"])
    tiles, patches = {}, {"spawn": ul.FlatPatchSamplingCfg(patch_radius=0.3, max_height_diff=0.3)}
    for kind, settings in TILES.items():
        theirs[f"{kind}TerrainCfg"](**settings)  # They are mjlab's keys.
        tiles[kind] = getattr(ul, f"{kind}TerrainCfg")(flat_patch_sampling=patches, **settings)
    cfg.scene.terrain.terrain_generator = ul.TerrainGeneratorCfg(sub_terrains=tiles, num_rows=2)
    for event in (mdp.randomize_terrain, mdp.reset_root_state_from_flat_patches):
        cfg.events[event.__name__] = ul.EventTermCfg(func=event, mode="reset")
    cfg.terminations["out"] = ul.TerminationTermCfg(
        func=mdp.out_of_terrain_bounds, params={"margin": 0.3}, time_out=True
    )
    stages = [{"step": 5, "params": {"margin": 1.0}}]
    cfg.curriculum["margin"] = ul.CurriculumTermCfg(
        func=mdp.termination_curriculum, params={"termination_name": "out", "stages": stages}
    )
    with ul.make_manager_based_rl_env(cfg) as env:
        env.reset()
        for _ in range(30):
            env.step(torch.zeros_like(env.action_manager.action))
        yield "every kind of tile", env
