import awkward as aw
import pytest
import torch

import unilab as ul
from unilab import mdp


def clocked_env(**params):
    cfg = aw.plain_cfg()
    cfg.commands["twist"] = mdp.UniformVelocityCommandCfg(
        entity_name="robot",
        resampling_time_range=(10, 10),
        ranges={"lin_vel_x": (0, 1), "lin_vel_y": (0, 1), "ang_vel_z": (0, 1)},
    )
    cfg.observations["clock"] = aw.group(
        clock=aw.obs(mdp.gait_phase, params={"period": 0.4, **params})
    )
    return aw.start(cfg)


def test_the_clock_is_zero_while_the_norm_of_the_whole_command_is_small():
    env = clocked_env(command_name="twist", still_below=0.1)
    aw.rollout(env, 2)
    commands = [[0, 0, 0], [0.05, -0.05, 0.05], [0.06, -0.06, 0.06], [0, 0, -0.2]]
    env.command_manager.get_command("twist")[:] = torch.tensor(commands)
    running = [0.587785, 0.809017]  # A tenth of a turn.
    torch.testing.assert_close(
        mdp.gait_phase(env, 0.4, "twist", 0.1), torch.tensor([[0, 0], [0, 0], running, running])
    )
    torch.testing.assert_close(mdp.gait_phase(env, 0.4), torch.tensor([running] * 4))


@pytest.mark.parametrize(
    ("params", "missing"),
    [({"still_below": 0.1}, "command_name"), ({"command_name": "twist"}, "still_below")],
)
def test_the_clock_refuses_half_of_its_rule_for_standing_still(params, missing):
    with pytest.raises(ul.ConfigError, match=f"needs `{missing}`"):
        clocked_env(**params)


def test_a_height_scan_tells_a_wall_from_the_floor_and_from_a_void():
    pit = ul.StairsTerrainCfg(step_height_range=(0.5, 0.5), step_width=5, inverted=True)
    tiles = ul.TerrainGeneratorCfg(sub_terrains={"pit": pit}, num_rows=1, border_width=1)
    cfg = aw.plain_cfg(1)
    cfg.scene.terrain = ul.TerrainCfg(terrain_generator=tiles)
    frames = tuple(ul.ObjRef(type="body", name=name, entity="robot") for name in ("base", "tail"))
    line = ul.GridPatternCfg(size=(4, 0), resolution=1)
    cfg.scene.sensors = (
        ul.RayCastSensorCfg(name="scan", frame=frames, pattern=line, ray_alignment="world"),
    )
    env = aw.start(cfg)
    # The floor is at -0.5 up to x = 3.8, then the rim is at 0 up to x = 5, where the ground ends.
    env.scene["robot"].write_root_link_pose_to_sim(torch.tensor([[3.5, 0, -0.2, 1, 0, 0, 0]]))
    env.sim.forward()
    base, tail = [0.3, 0.3, 0.3, -0.2, 10], [0.32, 0.32, 0.32, -0.18, 10]
    assert mdp.height_scan(env, "scan")[0].tolist() == pytest.approx(base + tail, abs=1e-5)
    shifted = mdp.height_scan(env, "scan", offset=0.3, miss_value=2)
    assert shifted[0, :5].tolist() == pytest.approx([0, 0, 0, -0.5, 2], abs=1e-5)
    distances = env.scene["scan"].data.distances
    assert distances[0, :5].tolist() == pytest.approx([0.3, 0.3, 0.3, 0, -1], abs=1e-5)
