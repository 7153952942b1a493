"""Steps a Go2 on every kind of tile, with the terms that no config of mjlab's uses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import torch

import unilab as ul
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
