import awkward as aw
import pytest
import torch

import unilab as ul
from unilab import mdp

SHAPES = {
    "hill": ul.SlopeTerrainCfg(slope_range=(0, 0.4)),
    "pit": ul.StairsTerrainCfg(step_height_range=(0, 0.1), step_width=0.3, inverted=True),
    "noise": ul.NoiseTerrainCfg(height_range=(0.02, 0.1)),
    "waves": ul.WaveTerrainCfg(height_range=(0, 0.4)),
}
TILES = ul.TerrainGeneratorCfg(sub_terrains=SHAPES, size=(8, 6), num_rows=3, border_width=1)


def tile(level, kind, seed=0):
    heights, _ = TILES.generate(torch.Generator().manual_seed(seed))
    i, j = 10 + 80 * level, 10 + 60 * list(SHAPES).index(kind)
    return heights[j : j + 61, i : i + 81]


def rough(rows=4, top=0):
    cfg = aw.plain_cfg(rows, episode_length_s=10)
    cfg.scene.terrain = ul.TerrainCfg(terrain_generator=TILES, max_init_terrain_level=top)
    base = ul.ObjRef(type="body", name="base", entity="robot")
    cfg.scene.sensors = (ul.TerrainHeightSensorCfg(name="base", frame=base),)
    ranges = mdp.VelocityRanges(lin_vel_x=(0.5, 0.5), lin_vel_y=(0, 0), ang_vel_z=(0, 0))
    cfg.commands["twist"] = mdp.UniformVelocityCommandCfg(
        entity_name="robot", resampling_time_range=(20, 20), ranges=ranges
    )
    return cfg


def test_each_shape_has_the_size_that_its_level_asks_for():
    assert tile(0, "hill").abs().max() == 0
    assert tile(1, "hill").diff(dim=0).max() == pytest.approx(0.2 * 0.1, abs=1e-6)
    stairs = tile(2, "pit")[:31, 40]
    assert stairs.diff().round(decimals=4).unique().tolist() == pytest.approx([-0.1, 0])
    assert stairs.diff().nonzero()[:, 0].diff().unique().tolist() == [3]
    for kind, span in (("noise", 0.1), ("waves", 0.4)):
        assert tile(2, kind).max() - tile(2, kind).min() == pytest.approx(span, rel=0.05)
    assert not torch.equal(tile(2, "noise"), tile(2, "noise", seed=1))


@pytest.mark.parametrize("kind", SHAPES)
def test_tiles_meet_at_height_zero_and_start_on_a_level_platform(kind):
    heights = tile(2, kind)
    assert not heights[[0, -1]].any() and not heights[:, [0, -1]].any()
    assert heights[21:40, 31:50].std() < 1e-6


def test_rows_start_at_their_usual_height_over_their_own_tile():
    env = aw.start(rough(rows=24, top=None))
    terrain = env.scene.terrain
    assert terrain.terrain_types.bincount().tolist() == [6] * 4
    assert terrain.terrain_levels.unique().tolist() == [0, 1, 2]
    assert env.scene.env_origins[:, 2].min() < -0.2 and env.scene.env_origins[:, 2].max() > 0.2
    torch.testing.assert_close(env.scene["base"].data.heights, torch.full((24, 1), 0.26))


def test_an_environment_moves_up_for_leaving_its_tile_by_any_side():
    cfg = rough()
    cfg.curriculum["level"] = ul.CurriculumTermCfg(
        func=mdp.terrain_levels_vel, params={"command_name": "twist"}
    )
    env = aw.start(cfg)
    terrain, robot = env.scene.terrain, env.scene["robot"]
    assert not terrain.terrain_levels.any()
    terrain.update_env_origins(None, torch.ones(4).bool(), torch.zeros(4).bool())
    env.reset()
    aw.rollout(env, 1)
    pose = robot.data.root_link_pose_w
    pose[:, :2] += torch.tensor([[4.5, 0], [3.5, 0], [0, 3.5], [4.5, 0]])  # A tile is 8 m by 6.
    robot.write_root_link_pose_to_sim(pose)
    env.sim.forward()
    env.reset(env_ids=torch.tensor([0, 1, 2]))
    assert terrain.terrain_levels.tolist() == [2, 1, 2, 1]
    start = terrain.terrain_origins[2, 0] + torch.tensor([0.1, -0.2, 0.26])
    torch.testing.assert_close(robot.data.root_link_pos_w[0], start)
    assert mdp.terrain_edge_reached(env).tolist() == [False, False, False, True]


def test_a_terrain_term_on_a_plane_is_refused():
    cfg = aw.plain_cfg()
    cfg.terminations["edge"] = ul.TerminationTermCfg(func=mdp.terrain_edge_reached)
    with pytest.raises(ul.ConfigError, match="terrain_generator"):
        aw.rollout(aw.start(cfg), 1)
