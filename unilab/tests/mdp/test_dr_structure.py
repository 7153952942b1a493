"""Randomization of sizes, poses, limits, inertia and looks."""

import awkward as aw
import gadget
import mujoco
import numpy as np
import pytest
import torch

import unilab as ul
import unisim
from unilab import compat
from unilab.mdp import dr

EYE = ul.CameraSensorCfg(name="eye", camera_name="robot/plain", width=32, height=24)
LENS = ul.CameraSensorCfg(name="eye", camera_name="robot/lens", width=32, height=24)


def randomized(event, sensors=(), backend="mujoco", **params):
    """The event has run on environment 1 alone."""
    never = {"mode": "interval", "interval_range_s": (1e6, 1e6)}
    events = {"it": ul.EventTermCfg(func=event, params=params, **never)}
    cfg = gadget.task(sensors=sensors, events=events)
    cfg.sim.backend, cfg.sim.device = backend, "cpu"
    env = ul.make_manager_based_rl_env(cfg)
    env.reset()
    event(env, torch.tensor([1]), **env.event_manager.get_term_cfg("it").params)
    env.sim.forward()
    return env


def in_engine(env, array, row=1):
    return getattr(env.sim.backend._batch.get_model(row), array)


@pytest.mark.parametrize(
    ("event", "part", "array", "index", "wanted"),
    [
        (dr.body_pos, {"body": "lower"}, "body_pos", 3, [0.7, 0.5, 0.5]),
        (dr.body_ipos, {"body": "upper"}, "body_ipos", 2, [0.6, 0.51, 0.5]),
        (dr.geom_pos, {"geom": "finger"}, "geom_pos", 3, [0.5] * 3),
        (dr.geom_size, {"geom": "upper"}, "geom_size", 1, [0.015, 0.05, 0]),
        (dr.site_pos, {"site": "tip"}, "site_pos", 0, [0.5] * 3),
        (dr.joint_default_pos, {"joint": "pitch"}, "qpos0", 1, 0.7),
        (dr.qpos0, {"joint": "elbow"}, "qpos0", 2, 0.5),
        (dr.joint_stiffness, {"joint": "roll"}, "jnt_stiffness", 4, 0.5),
        (dr.jnt_stiffness, {"joint": "yaw"}, "jnt_stiffness", 0, 0.5),
        (dr.tendon_armature, {}, "tendon_armature", 0, 0.5),
        (dr.tendon_damping, {}, "tendon_damping", 0, 0.5),
        (dr.tendon_stiffness, {}, "tendon_stiffness", 0, 0.5),
        (dr.tendon_friction, {"tendon": "grip"}, "tendon_frictionloss", 0, 0.5),
        (dr.tendon_frictionloss, {}, "tendon_frictionloss", 0, 0.5),
        (dr.pair_friction, {"pair": "rub"}, "pair_friction", 0, [0.5, 1, 0.005, 1e-4, 1e-4]),
    ],
)
def test_an_event_changes_the_chosen_part_in_the_chosen_environment(
    event, part, array, index, wanted
):
    env = randomized(event, ranges=(0.5, 0.5), asset_cfg=gadget.parts(**part))
    default = getattr(env.sim.backend.scene.model, array)
    changed = default.copy()
    changed[index] = wanted
    np.testing.assert_allclose(in_engine(env, array), changed, atol=1e-6)
    np.testing.assert_array_equal(in_engine(env, array, row=2), default)


@pytest.mark.parametrize(
    ("event", "kind", "name"),
    [
        (dr.body_quat, "body", "lower"),
        (dr.geom_quat, "geom", "upper"),
        (dr.site_quat, "site", "tip"),
    ],
)
def test_a_turn_is_about_the_parents_axes(event, kind, name):
    env = randomized(event, yaw_range=(0.6, 0.6), asset_cfg=gadget.parts(**{kind: name}))
    part, wanted = getattr(env.sim.backend.scene.model, kind)(f"robot/{name}"), np.zeros(4)
    mujoco.mju_mulQuat(wanted, np.array([np.cos(0.3), 0, 0, np.sin(0.3)]), part.quat)
    np.testing.assert_allclose(in_engine(env, f"{kind}_quat")[part.id], wanted, atol=1e-6)


@pytest.mark.parametrize("event", [dr.joint_limits, dr.jnt_range])
def test_the_entitys_limits_follow_the_engines(event):
    env = randomized(event, ranges={1: (0.5, 0.5)}, asset_cfg=gadget.parts(joint="elbow"))
    data = env.scene["robot"].data
    assert in_engine(env, "jnt_range")[2].tolist() == [-2, 0.5]
    assert data.soft_joint_pos_limits[:, 2].tolist() == [[-2, 2], [-2, 0.5], [-2, 2]]
    assert torch.equal(data.joint_pos_limits, data.soft_joint_pos_limits)


def test_isotropic_friction_copies_the_sliding_and_the_rolling_axis():
    env = randomized(dr.pair_friction, ranges=(0.25, 0.25), axes=[0, 3], isotropic=True)
    assert in_engine(env, "pair_friction")[0].tolist() == [0.25, 0.25, 0.005, 0.25, 0.25]


def test_pseudo_inertia_is_that_of_the_bodys_matter_once_it_is_moved():
    sizes = {"alpha": 0.1, "d1": 0.2, "d2": -0.3, "d3": 0.1, "s12": 0.4, "s13": -0.2, "s23": 0.3}
    ranges = {f"{name}_range": (size, size) for name, size in (sizes | {"t": 0.02}).items()}
    env = randomized(dr.pseudo_inertia, asset_cfg=gadget.parts(body="upper"), **ranges)

    def axes(row):
        return compat.matrix_from_quat(torch.tensor(in_engine(env, "body_iquat", row)[2])).numpy()

    # Six equal point masses with the default body's mass, centre and inertia.
    reach = np.sqrt(3 * (0.0045 - np.array([0.004, 0.003, 0.002])))
    points = np.vstack([np.diag(reach), -np.diag(reach)]) @ axes(0).T + [0.1, 0.01, 0]
    deform = np.diag(np.exp([0.2, -0.3, 0.1])) + np.array([[0, 0.4, -0.2], [0, 0, 0.3], [0, 0, 0]])
    points, mass = points @ deform.T + 0.02, np.exp(0.2)
    second = mass * np.cov(points.T, bias=True)
    assert in_engine(env, "body_mass")[2] == pytest.approx(mass)
    np.testing.assert_allclose(in_engine(env, "body_ipos")[2], points.mean(0), atol=1e-6)
    found = axes(1) * in_engine(env, "body_inertia")[2] @ axes(1).T
    np.testing.assert_allclose(found, second.trace() * np.eye(3) - second, atol=1e-7)


def test_a_floating_root_is_left_alone_unless_it_is_named():
    cfg = gadget.task()
    cfg.scene.entities["robot"] = ul.EntityCfg(spec_fn=aw.spec)
    cfg.events["shift"] = aw.event(dr.body_pos, "startup", ranges=(0.01, 0.01))
    moved = in_engine(ul.make_manager_based_rl_env(cfg), "body_pos") - aw.spec().compile().body_pos
    assert moved.any(1).tolist() == [False, False, True, True, True, True]
    cfg.events["shift"].params["asset_cfg"] = gadget.parts(body="base")
    with pytest.raises(ul.ConfigError, match="placed by resets"):
        ul.make_manager_based_rl_env(cfg)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("event", "params"),
    [
        (dr.cam_pos, {"ranges": (0.1, 0.1), "operation": dr.add}),
        (dr.cam_quat, {"roll_range": (0.2, 0.2)}),
        (dr.cam_fovy, {"ranges": (70, 70), "asset_cfg": gadget.parts(camera="plain")}),
        (
            dr.cam_intrinsic,
            {"ranges": {0: (0.004, 0.004)}, "asset_cfg": gadget.parts(camera="lens")},
        ),
        (dr.geom_rgba, {"ranges": (0.1, 0.1), "axes": [0]}),
        (dr.geom_matid, {"asset_cfg": gadget.parts(geom="board", material="paint")}),
        (dr.mat_texid, {"asset_cfg": gadget.parts(material="paint", texture="green")}),
        *((event, {"ranges": (0.3, 0.3)}) for event in (dr.light_pos, dr.light_dir, dr.mat_rgba)),
        *((event, {"ranges": (0.9, 0.9)}) for event in (dr.light_ambient, dr.light_diffuse)),
        *((event, {"ranges": (0.9, 0.9)}) for event in (dr.light_specular, dr.mat_emission)),
        *((event, {"ranges": (5, 5)}) for event in (dr.light_attenuation, dr.light_cutoff)),
        *((event, {"ranges": (0, 0)}) for event in (dr.light_exponent, dr.mat_specular)),
        (dr.mat_shininess, {"ranges": (1, 1)}),
        (dr.mat_texrepeat, {"ranges": (3, 3)}),
    ],
)
@pytest.mark.parametrize("backend", gadget.BACKENDS)
def test_a_camera_sees_a_change_of_looks_in_that_environment_alone(event, params, backend):
    with randomized(event, [LENS if event is dr.cam_intrinsic else EYE], backend, **params) as env:
        images = env.scene["eye"].data.rgb.int()
    assert torch.equal(images[0], images[2])
    assert (images[1] - images[0]).abs().max() > 3


@pytest.mark.parametrize(
    ("event", "sensors", "params", "message"),
    [
        (dr.mat_rgba, [], {}, "Only a camera sees 'mat_rgba'"),
        (dr.cam_fovy, [EYE], {}, r"lens of 'robot/lens'. Use dr.cam_intrinsic"),
        (dr.geom_size, [], {"ranges": (0, 0)}, "'geom_size' is zero"),
        (dr.joint_limits, [], {"ranges": {0: (3, 3)}}, "'jnt_range' is an empty range"),
        (dr.joint_limits, [], {"axes": [2]}, "Axes are 0 and 1"),
    ],
)
def test_a_change_with_no_effect_or_no_sense_is_refused(event, sensors, params, message):
    with pytest.raises(unisim.UnisimError, match=message):
        randomized(event, sensors, **{"ranges": (1, 1)} | params)


def test_a_randomized_structure_is_restored_from_a_checkpoint():
    params = {"asset_cfg": gadget.parts(body="lower")}
    first, second = (randomized(dr.body_pos, ranges=(x, x), **params) for x in (0.1, 0.2))
    second.load_state_dict(first.state_dict())
    np.testing.assert_array_equal(in_engine(second, "body_pos"), in_engine(first, "body_pos"))
    assert torch.equal(second.scene["robot"].data.site_pos_w, first.scene["robot"].data.site_pos_w)
