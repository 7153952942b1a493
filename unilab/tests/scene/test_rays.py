"""Rays that see bodies. Conformance checks the engines' part."""

import math

import awkward as aw
import mujoco
import pytest
import torch

import unilab as ul
from unilab.envs.rendering import Layers

POST = ul.ObjRef("body", "post", "robot")


def room():
    """A post 1 m up, tilted and facing y, and a wall 2 m along x that is only drawn."""
    return mujoco.MjSpec.from_string("""<mujoco><worldbody><body name="room">
      <geom type="box" size="0.1 9 9" pos="2.1 0 0" contype="0" conaffinity="0" group="2"/>
      <body name="post" pos="0 0 1" euler="0 -30 90"><joint/><geom size="0.1"/></body>
    </body></worldbody></mujoco>""")


def reading(cfg_class=ul.RayCastSensorCfg, **settings):
    sensor = cfg_class(name="rays", frame=POST, **settings)
    entities = {"robot": ul.EntityCfg(spec_fn=room)}
    scene = ul.SceneCfg(num_envs=2, terrain=ul.TerrainCfg(), entities=entities, sensors=(sensor,))
    env = aw.start(ul.ManagerBasedRlEnvCfg(decimation=1, scene=scene))
    return env, env.scene["rays"].data


def one_ray(*direction):
    return ul.GridPatternCfg(size=(0, 0), direction=direction)


def test_a_lidar_sees_the_ground_and_what_is_only_drawn():
    pattern = ul.LidarPatternCfg(num_azimuths=4, num_channels=2, elevation_range=(-45, 0))
    _, data = reading(pattern=pattern, ray_alignment="world")
    assert data.distances[0].tolist() == pytest.approx([math.sqrt(2)] * 4 + [2, -1, -1, -1])
    assert data.normals_w[0, 3:6].tolist() == [[0, 0, 1], [-1, 0, 0], [0, 0, 0]]
    torch.testing.assert_close(data.hit_pos_w[0, 4:6], torch.tensor([[2.0, 0, 1], [0, 0, 1]]))


@pytest.mark.parametrize(
    ("settings", "distance"),
    [
        ({"ray_alignment": "world", "pattern": one_ray(3, 0, 0)}, 2),
        ({"ray_alignment": "yaw", "pattern": one_ray(0, -1, 0)}, 2),
        ({"ray_alignment": "base", "pattern": one_ray(0, 0, -1)}, 1 / math.cos(math.pi / 6)),
        ({"pattern": one_ray(0, -1, 0), "max_distance": 1.9}, -1),
        ({"pattern": one_ray(0, -1, 0), "include_geom_groups": (0, 1)}, -1),
        ({"pattern": one_ray(0, -1, 0), "include_geom_groups": None}, 2),
        ({"pattern": one_ray(0, -1, 0), "exclude_parent_body": False}, 0.1),
    ],
)
def test_each_setting_changes_what_a_ray_meets(settings, distance):
    assert reading(**settings)[1].distances[0, 0] == pytest.approx(distance)


def test_visual_parts_are_kept_only_if_a_ray_can_see_them():
    for groups, kept in (("auto", False), ((0,), False), ((0, 2), True)):
        assert reading(include_geom_groups=groups)[0].sim.backend.scene.spec.visual == kept


def test_a_pinholes_outer_rows_span_its_field_of_view():
    pattern = ul.PinholeCameraPatternCfg.from_intrinsic_matrix([1, 0, 0, 0, 3, 0, 0, 0, 1], 2, 3)
    hits = reading(pattern=pattern, ray_alignment="world")[1].hit_pos_w[0, :, :2]
    wanted = [[x, y] for y in (-0.5, 0, 0.5) for x in (-1 / 3, 1 / 3)]
    torch.testing.assert_close(hits, torch.tensor(wanted))


def test_heights_by_the_engines_rays_are_those_of_the_terrain_scan():
    rings = (ul.RingCfg(0.3, 3), ul.RingPatternCfg.Ring(0.6, 4))
    settings = {"pattern": ul.RingPatternCfg(rings=rings), "reduction": "none"}
    scanned, cast = (
        reading(ul.TerrainHeightSensorCfg, include_geom_groups=groups, **settings)[1]
        for groups in ("auto", (0,))
    )
    assert isinstance(cast, ul.TerrainHeightData) and cast.heights.shape == (2, 1, 8)
    assert cast.hit_pos_w[0].norm(dim=1).tolist() == pytest.approx([0] + [0.3] * 3 + [0.6] * 4)
    for name in ("heights", "distances", "hit_pos_w"):
        torch.testing.assert_close(getattr(cast, name), getattr(scanned, name))


def test_a_sensor_is_drawn_as_its_config_says():
    viz = ul.RayVizCfg(show_rays=True, hit_color=(1, 0, 0, 1), hit_sphere_color=(0, 0, 1, 1))
    env, _ = reading(debug_vis=True, viz=viz)
    assert Layers(env).default == ["sensors/rays"] and not Layers(reading()[0]).default
    visualizer = ul.DebugVisualizer(0)
    env.scene["rays"].debug_vis(visualizer)
    drawn = {markers.kind: tuple(markers.color) for markers in visualizer.markers}
    assert drawn["cylinder"] == (1, 0, 0, 1) and (0, 0, 1, 1) in drawn.values()


def test_rays_that_the_engine_casts_are_not_compiled():
    env, _ = reading(include_geom_groups=None)
    env.cfg.fusion.mode = "compiled"
    with pytest.raises(ul.ConfigError, match="Sensor 'rays'"):
        ul.make_manager_based_rl_env(env.cfg)
