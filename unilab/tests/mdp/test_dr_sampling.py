"""What each randomization samples, and where it puts it. `test_dr.py` shows that it acts."""

import awkward as aw
import numpy as np
import pytest
import torch
import tumbling as tb
from tumbling import SOME_JOINTS

import unilab as ul
from unilab.mdp import dr

BASE = ul.SceneEntityCfg("robot", body_ids=[0])
FEET = ul.SceneEntityCfg("robot", geom_ids=[2, 4])
LEFT_HIP = ul.SceneEntityCfg("robot", actuator_ids=[2])


@pytest.fixture(scope="module")
def env():
    return aw.start(tb.cfg(200))


def view(env, field):
    env.sim.forward()
    return env.sim.backend.get_view(field).clone().numpy()


def columns(env, kind, *names):
    """Where the robot's elements lie in a field, according to the MuJoCo model."""
    items = [getattr(env.sim.backend.scene.model, kind)(f"robot/{name}") for name in names]
    return [item.dofadr[0] if kind == "joint" else item.id for item in items]


HIPS = ("joint", "left_hip", "right_hip")
# An event, its parameters, the field and the elements that it sets, and their new value.
VALUES = [
    (dr.body_mass, {"ranges": (1.5, 1.5), "asset_cfg": BASE}, "body_mass", ("body", "base"), 3),
    (
        dr.body_inertia,
        {"ranges": {1: (1.5, 1.5)}, "asset_cfg": BASE},
        "body_inertia",
        ("body", "base"),
        [0.02, 0.045, 0.04],
    ),
    (
        dr.body_com_offset,
        {"ranges": (0.1, 0.1), "asset_cfg": BASE},
        "body_ipos",
        ("body", "base"),
        [0.13, 0.08, 0.11],
    ),
    (
        dr.geom_friction,
        {"ranges": (0.4, 0.4), "asset_cfg": FEET},
        "geom_friction",
        ("geom", "left_foot", "right_foot"),
        [0.4, 0.005, 0.0001],
    ),
    (
        dr.joint_armature,
        {"ranges": (0.2, 0.2), "asset_cfg": SOME_JOINTS},
        "dof_armature",
        HIPS,
        0.2,
    ),
    (dr.joint_damping, {"ranges": (0.3, 0.3), "asset_cfg": SOME_JOINTS}, "dof_damping", HIPS, 0.3),
    (
        dr.joint_friction,
        {"ranges": (0.1, 0.1), "asset_cfg": SOME_JOINTS, "operation": "add"},
        "dof_frictionloss",
        HIPS,
        0.11,
    ),
    (
        dr.pd_gains,
        {"kp_range": (2, 2), "kd_range": (3, 3), "asset_cfg": LEFT_HIP},
        "actuator_kp",
        ("actuator", "m_left"),
        34,
    ),
    (
        dr.pd_gains,
        {"kp_range": (2, 2), "kd_range": (3, 3), "asset_cfg": LEFT_HIP, "operation": "add"},
        "actuator_kd",
        ("actuator", "m_left"),
        3.5,
    ),
    *(
        (
            dr.effort_limits,
            {"effort_limit_range": (2, 2), "asset_cfg": LEFT_HIP, "operation": operation},
            "actuator_forcerange",
            ("actuator", "m_left"),
            [-limit, limit],
        )
        for operation, limit in (("abs", 2), ("add", 5), ("scale", 6))
    ),
]


@pytest.mark.parametrize(
    ("event", "params", "field", "elements", "value"), VALUES, ids=[case[2] for case in VALUES]
)
def test_an_event_sets_only_its_elements_in_only_its_environments(
    env, event, params, field, elements, value
):
    expected = view(env, field)
    event(env, [1], **params)
    expected[1, columns(env, *elements)] = value
    tb.assert_close(view(env, field), expected, 1e-6)


def test_gravity_changes_along_z_unless_axes_are_given(env):
    dr.gravity(env, [0], (1, 1))
    dr.gravity(env, [1], {0: (0.5, 0.5), 2: (-3, -3)}, operation="abs")
    tb.assert_close(view(env, "gravity")[:3], [[0, 0, -8.81], [0.5, 0, -3], [0, 0, -9.81]])


def test_an_encoder_bias_is_uniform_on_the_chosen_joints_alone(env):
    dr.encoder_bias(env, torch.arange(200) > 0, (-0.01, 0.03), SOME_JOINTS)
    bias = env.scene["robot"].data.encoder_bias
    assert not bias[0].any() and not bias[:, 1:3].any()
    tb.assert_uniform(bias[1:, [0, 3]], -0.01, 0.03)


def test_the_gains_of_an_actuator_in_torch_are_sampled_from_their_configured_values():
    cfg = aw.plain_cfg(2)
    robot = cfg.scene.entities["robot"]
    robot.spec_fn = aw.spec_without_actuators
    pd = ul.IdealPdActuatorCfg(target_names_expr=aw.ACTUATED, stiffness=9, damping=0.3)
    robot.articulation.actuators = (pd,)
    env = aw.start(cfg)
    for _ in range(2):
        dr.pd_gains(env, [1], (2, 2), (3, 3), ul.SceneEntityCfg("robot", actuator_ids=[1]))
    (actuator,) = env.scene["robot"].actuators
    tb.assert_close(actuator.stiffness, [[9, 9, 9], [9, 18, 9]])
    tb.assert_close(actuator.damping, [[0.3, 0.3, 0.3], [0.3, 0.9, 0.3]])


def sampled_damping(env, ranges, **params):
    dr.joint_damping(env, None, ranges, **params)
    return view(env, "dof_damping")[:, columns(env, "joint", *tb.JOINTS)]


def test_each_distribution_has_its_shape(env):
    tb.assert_uniform(sampled_damping(env, (0.2, 0.7)), 0.2, 0.7)
    tb.assert_uniform(np.log10(sampled_damping(env, (0.01, 10), distribution="log_uniform")), -2, 1)
    normal = sampled_damping(env, (3, 0.2), distribution="gaussian")
    assert np.quantile(normal, [0.16, 0.5, 0.84]) == pytest.approx([2.8, 3, 3.2], abs=0.04)


def test_a_shared_sample_is_the_same_within_an_environment_and_differs_between_them(env):
    damping = sampled_damping(env, (0.2, 0.7), shared_random=True)
    assert (damping == damping[:, :1]).all()
    tb.assert_uniform(damping[:, :1], 0.2, 0.7)
