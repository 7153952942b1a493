"""Cameras, and the terms that read them."""

import awkward as aw
import gadget
import mujoco
import numpy as np
import pytest
import torch

import unilab as ul
import unisim
from unilab import mdp
from unisim.backend.photography import Photographer

SIZE = {"name": "eye", "width": 40, "height": 30, "data_types": ("depth", "segmentation")}
CAMERAS = {
    "of the model": {"camera_name": "robot/plain"},
    "with intrinsics": {"camera_name": "robot/lens"},
    "on a link": {"parent_body": "robot/upper", "pos": (0.1, 0, 0.6), "fovy": 70},
    "turned": {"pos": (0.2, -0.7, 1.2), "quat": (0.95, 0.3, 0, 0.1)},
    "orthographic": {"pos": (0.15, -0.1, 1.5), "fovy": 0.7, "orthographic": True},
    "of one group": {"camera_name": "robot/plain", "enabled_geom_groups": (0,)},
}


def with_meshes():
    spec = gadget.spec()
    corners = 0.1 * np.array([[1, 1, 0], [1, -1, 0], [-1, 0, 0], [0, 0, 1]])
    spec.add_mesh(name="rock", uservert=corners.flatten())
    rock = {"type": mujoco.mjtGeom.mjGEOM_MESH, "meshname": "rock", "pos": (0, -0.1, -0.05)}
    spec.body("base").add_geom(group=2, contype=0, conaffinity=0, **rock)
    return spec


def rendered(env, row):
    """The depth by MuJoCo's renderer, in the OpenGL context that colour images use."""
    backend, camera = env.sim.backend, env.scene["eye"]._camera
    photographer = Photographer(backend, camera)
    photographer.take(True, False)
    studio = photographer._studios[0]
    model, data, scene = studio.model, studio.data, studio.scene
    model.vis.quality.offsamples = 0
    data.qpos = backend.get_view("qpos")[row].numpy()
    mujoco.mj_forward(model, data)
    mujoco.mjv_updateScene(model, data, photographer._options, None, photographer._camera, 7, scene)
    context, port = mujoco.MjrContext(model, 100), mujoco.MjrRect(0, 0, 40, 30)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN.value, context)
    mujoco.mjr_render(port, scene, context)
    buffer = np.zeros((30, 40), np.float32)
    mujoco.mjr_readPixels(None, buffer, port, context)
    context.free()
    photographer.close()
    near, far, buffer = 0.01, 100, buffer[::-1].astype(float)
    flat = model.cam_projection[camera.index]
    depth = near + buffer * (far - near) if flat else near / (1 - buffer * (1 - near / far))
    return np.where(buffer < 1, depth, 0)


@pytest.mark.slow
@pytest.mark.parametrize("backend", gadget.BACKENDS)
def test_depth_agrees_with_mujocos_renderer_within_a_centimetre_away_from_edges(backend):
    for name, settings in CAMERAS.items():
        cfg = gadget.task(sensors=[ul.CameraSensorCfg(**SIZE, **settings)])
        cfg.scene.entities["robot"].spec_fn, cfg.scene.terrain = with_meshes, ul.TerrainCfg()
        cfg.sim.backend, cfg.sim.device = backend, "cpu"
        with ul.make_manager_based_rl_env(cfg) as env:
            env.reset()
            env.scene["robot"].write_joint_position_to_sim(torch.full((1, 6), 0.4), env_ids=[1])
            env.sim.forward()
            data = env.scene["eye"].data
            geoms = data.segmentation[1:2, ..., 0].float()
            inside = (torch.max_pool2d(geoms, 3, 1, 1) == -torch.max_pool2d(-geoms, 3, 1, 1))[0]
            assert len(geoms[0][inside].unique()) >= 3, name
            assert not torch.equal(data.depth[0], data.depth[1]), name
            error = abs(data.depth[1, ..., 0].numpy() - rendered(env, 1))
            assert error[inside].max() < 0.01, name


@pytest.mark.slow
@pytest.mark.engine(name="mjwarp")
@pytest.mark.parametrize(
    "settings",
    [CAMERAS["orthographic"], {"camera_name": "robot/lens", "width": 64, "height": 32}],
)
def test_mjwarp_draws_every_environment_much_as_mujoco_does_with_no_opengl(settings, monkeypatch):
    def images(backend):
        # OpenGL lets a texture darken the highlights, and MJWarp does not.
        own = {"data_types": ("rgb", "depth"), "use_textures": False}
        eye = ul.CameraSensorCfg(**SIZE | own | settings)
        seen = {"image": aw.group(it=aw.obs(mdp.camera_rgb, params={"sensor_name": "eye"}))}
        cfg = gadget.task(sensors=[eye], observations=seen)
        cfg.scene.entities["robot"].spec_fn = with_meshes
        cfg.sim.backend, cfg.sim.device = backend, "cpu"
        with ul.make_manager_based_rl_env(cfg) as env:
            env.reset()
            env.scene["robot"].write_joint_position_to_sim(torch.full((1, 6), 0.9), env_ids=[1])
            env.sim.forward()
            return env.scene["eye"].data

    wanted = images("mujoco").rgb.float()
    monkeypatch.delattr(Photographer, "take")
    found = images("mjwarp")
    assert torch.equal(found.rgb.any(-1), found.depth[..., 0] > 0)
    assert torch.equal(found.rgb[0], found.rgb[2]) and not torch.equal(found.rgb[0], found.rgb[1])
    error = (found.rgb - wanted).abs().amax(-1)[found.depth[..., 0] > 0]
    assert error.median() < 10


def ball_scene(**camera):
    def ball():
        xml = '<mujoco><worldbody><body name="b"><freejoint/><geom size="0.1" rgba="1 0 0 1"/>'
        return mujoco.MjSpec.from_string(xml + "</body></worldbody></mujoco>")

    def at(x):
        return ul.EntityCfg(spec_fn=ball, init_state=ul.InitialStateCfg(pos=(x, 0, 0)))

    eye = ul.CameraSensorCfg(name="eye", width=3, height=1, fovy=0.2, orthographic=True, **camera)
    lift = mdp.MultiCubeLiftingCommandCfg(
        entity_names=("left", "right"), object_pose_range=None, resampling_time_range=(9, 9)
    )
    scene = ul.SceneCfg(num_envs=8, entities={"left": at(-0.2), "right": at(0.2)}, sensors=(eye,))
    cfg = ul.ManagerBasedRlEnvCfg(decimation=1, scene=scene, commands={"lift": lift}, seed=0)
    return aw.start(cfg)


def test_the_terms_give_depth_geoms_and_the_wanted_object():
    env = ball_scene(data_types=("depth", "segmentation"))
    depth = mdp.camera_depth(env, "eye", cutoff_distance=2)
    torch.testing.assert_close(depth, torch.tensor([0.45, 0.005, 0.45]).expand(8, 1, 1, 3))
    assert mdp.camera_depth(env, "eye", 0.5, 0.1)[0].flatten().tolist() == pytest.approx(
        [1, 0.2, 1]
    )
    assert mdp.camera_segmentation(env, "eye")[0].tolist() == [[[0, -1, 1]], [[5, -1, 5]]]
    chosen = env.command_manager.get_term("lift").target_selection
    assert len(chosen.unique()) == 2
    assert torch.equal(
        mdp.camera_target_cube_mask(env, "eye", "lift")[:, 0, 0], torch.eye(3)[2 * chosen]
    )
    with pytest.raises(ul.ConfigError, match="'rgb' among its data_types"):
        mdp.camera_rgb(env, "eye")


@pytest.mark.slow
def test_colours_are_channels_first_from_zero_to_one():
    with ball_scene() as env:
        red, green, _ = mdp.camera_rgb(env, "eye")[0, :, 0, 0]
    assert 0.3 < red <= 1 and green < 0.2


@pytest.mark.slow
@pytest.mark.parametrize("setting", [{"use_textures": False}, {"use_shadows": True}])
def test_textures_and_shadows_can_be_switched(setting):
    eye = {"camera_name": "robot/lens", "width": 40, "height": 30}
    sensors = [ul.CameraSensorCfg(name="a", **eye), ul.CameraSensorCfg(name="b", **eye, **setting)]
    with gadget.start(sensors=sensors) as env:
        assert not torch.equal(env.scene["a"].data.rgb, env.scene["b"].data.rgb)


def test_an_image_is_an_observation_that_follows_each_step():
    params = {"sensor_name": "eye", "cutoff_distance": 2}
    env = gadget.start(
        sensors=[ul.CameraSensorCfg(**SIZE, camera_name="robot/plain")],
        observations={"depth": aw.group(image=aw.obs(mdp.camera_depth, params=params))},
    )
    before = env.obs_buf["depth"]
    env.scene["robot"].set_joint_position_target(torch.tensor([[1.0]]), [0], [2])
    gadget.hold(env, [], 5)
    after = env.obs_buf["depth"]
    assert after.shape == (3, 1, 30, 40) and torch.equal(after[0], after[1])
    assert (after[2] - before[2]).abs().max() > 0.04


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"camera_name": "robot/plane"}, "Did you mean 'robot/plain'"),
        ({"parent_body": "upper"}, "no body 'upper'"),
        ({"fovy": 200}, "under 180"),
        ({"width": 16000, "height": 16000}, "over the limit"),
    ],
)
def test_a_camera_that_cannot_be_is_refused(settings, message):
    with pytest.raises(unisim.UnisimError, match=message):
        gadget.start(sensors=[ul.CameraSensorCfg(name="eye", **settings)])
