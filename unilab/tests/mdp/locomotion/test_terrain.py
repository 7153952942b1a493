"""Three levels of two kinds of tile, each 8 m by 6, within a border of 1 m: 26 m by 14 in all."""

import awkward as aw
import pytest
import torch
import tumbling as tb

import unilab as ul
from unilab import mdp

NUM_ENVS = 120


@pytest.fixture
def env():
    cfg = aw.plain_cfg(NUM_ENVS)
    hill = ul.SlopeTerrainCfg(slope_range=(0, 0.4))
    tiles = ul.TerrainGeneratorCfg(
        sub_terrains={"flat": ul.FlatTerrainCfg(), "hill": hill},
        size=(8, 6),
        num_rows=3,
        border_width=1,
        rim_width=0,
        resolution=0.5,
    )
    cfg.scene.terrain = ul.TerrainCfg(terrain_generator=tiles, max_init_terrain_level=0)
    frames = tuple(ul.ObjRef("body", name, "robot") for name in ("tail", "base"))
    cfg.scene.sensors = (ul.TerrainHeightSensorCfg(name="heights", frame=frames),)
    still = dict.fromkeys(("lin_vel_x", "lin_vel_y", "ang_vel_z"), (0, 0))
    cfg.commands["twist"] = mdp.UniformVelocityCommandCfg(
        entity_name="robot", resampling_time_range=(10, 10), ranges=still
    )
    return aw.start(cfg)


def place(env, positions):
    """Puts the first robots upright at `positions`."""
    poses = torch.tensor([[*position, 1.0, 0, 0, 0] for position in positions])
    env.scene["robot"].write_root_link_pose_to_sim(poses, list(range(len(poses))))
    env.sim.forward()


def test_a_robot_within_the_margin_of_any_edge_is_out_of_bounds(env):
    place(env, [(12.4, 6.4, 1), (-12.4, -6.4, 1), (-12.6, 0, 1), (0, 6.6, 1)])
    assert mdp.out_of_terrain_bounds(env, margin=0.5)[:4].tolist() == [False, False, True, True]


def test_a_robot_has_reached_the_edge_half_a_tile_from_its_own_origin(env):
    steps = torch.tensor([(3.9, -2.9, 5), (-4.1, 0, 1), (0, 3.1, 1), (3.1, 0, 1)])
    place(env, (env.scene.env_origins[:4] + steps).tolist())
    assert mdp.terrain_edge_reached(env)[:4].tolist() == [False, True, True, False]


def test_a_height_is_measured_from_the_ground_below_each_frame(env):
    # The steepest hill is 0.8 m high at (8, 3), and the tail is 0.02 m above the base.
    place(env, [(8, 3, 1.01), (8, 3, 0.99), (8, -3, 0.21), (8, -3, 0.19)])
    too_low = mdp.terrain_height_below_minimum(env, "heights", 0.2)
    assert too_low[:4].tolist() == [False, True, False, True]


def test_the_chosen_environments_move_to_any_tile(env):
    before = env.scene.env_origins.clone()
    mdp.randomize_terrain(env, torch.arange(NUM_ENVS) < 60)  # All of them were on the flat.
    assert torch.equal(env.scene.env_origins[60:], before[60:])
    centres = [(-8, -3, 0), (-8, 3, 0), (0, -3, 0), (0, 3, 0.4), (8, -3, 0), (8, 3, 0.8)]
    tb.assert_close(env.scene.env_origins[:60].unique(dim=0), centres)


def test_the_curriculum_reports_the_mean_level_of_all_and_of_each_kind(env):
    terrain = env.scene.terrain
    terrain.terrain_types[:] = torch.arange(NUM_ENVS) >= 90
    terrain.terrain_levels[:] = torch.tensor([0] * 60 + [1] * 45 + [2] * 15)
    report = mdp.terrain_levels_vel(env, [], "twist")
    expected = {"mean": 75 / 120, "max": 2, "flat": 30 / 90, "hill": 45 / 30}
    assert {key: float(value) for key, value in report.items()} == pytest.approx(expected)
