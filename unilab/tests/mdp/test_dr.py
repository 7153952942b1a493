"""Randomization must act, start from the right value, and never compound."""

import awkward as aw
import mujoco
import numpy as np
import pytest
import torch

import unilab as ul
import unisim
from unilab.mdp import dr


def set_all(kind, attribute, change):
    def edit(spec):
        for item in getattr(spec, kind):
            if getattr(item, "name", "") != "" and item.name != "world":
                setattr(item, attribute, change(np.array(getattr(item, attribute))))

    return edit


def set_base(attribute, change):
    return lambda spec: setattr(
        spec.body("base"), attribute, change(getattr(spec.body("base"), attribute))
    )


def scale_gains(spec):
    for actuator in spec.actuators:
        actuator.gainprm, actuator.biasprm = actuator.gainprm * 0.25, actuator.biasprm * 0.25


BASE = ul.SceneEntityCfg("robot", body_names="base")
# The event, its range parameters, other parameters, and the edit that equals a scale of a quarter.
EVENTS = {
    "mass": (dr.body_mass, ["ranges"], {"asset_cfg": BASE}, set_base("mass", lambda x: x / 4)),
    "inertia": (
        dr.body_inertia,
        ["ranges"],
        {"asset_cfg": BASE},
        set_base("inertia", lambda x: x / 4),
    ),
    "com": (dr.body_com_offset, ["ranges"], {"asset_cfg": BASE}, set_base("ipos", lambda x: x / 4)),
    "friction": (
        dr.geom_friction,
        ["ranges"],
        {},
        set_all("geoms", "friction", lambda x: x * [0.25, 1, 1]),
    ),
    "armature": (dr.joint_armature, ["ranges"], {}, set_all("joints", "armature", lambda x: x / 4)),
    "damping": (dr.joint_damping, ["ranges"], {}, set_all("joints", "damping", lambda x: x / 4)),
    "dry": (dr.joint_friction, ["ranges"], {}, set_all("joints", "frictionloss", lambda x: x / 4)),
    "gains": (dr.pd_gains, ["kp_range", "kd_range"], {}, scale_gains),
    "effort": (
        dr.effort_limits,
        ["effort_limit_range"],
        {},
        set_all("actuators", "forcerange", lambda x: x / 4),
    ),
    "gravity": (dr.gravity, ["ranges"], {}, None),
}


def cfg_with(name=None, operation="scale", value=1.0):
    cfg = aw.plain_cfg(2)
    cfg.scene.terrain.friction = 0.01  # The larger of a pair holds, so the robot's does.
    if name is not None:
        func, ranges, params, _ = EVENTS[name]
        pairs = dict.fromkeys(ranges, (value, value))
        cfg.events["dr"] = aw.event(func, operation=operation, **pairs, **params)
    return cfg


def model_fields(env):
    return {field: env.sim.backend.get_view(field).clone() for field in unisim.MODEL_FIELDS}


@pytest.mark.parametrize("operation", ["abs", "add", "scale"])
@pytest.mark.parametrize("name", EVENTS)
def test_a_hundred_resets_give_the_value_of_one(name, operation):
    env = aw.start(cfg_with(name, operation, 0.3))
    once = model_fields(env)
    assert any(not torch.equal(env.sim.backend.get_default(f), once[f]) for f in once)
    for _ in range(100):
        env.reset()
    aw.assert_same(once, model_fields(env))


@pytest.mark.parametrize("name", EVENTS)
def test_a_randomized_row_moves_as_a_model_compiled_with_its_value(name):
    compiled, edit = cfg_with(), EVENTS[name][3]
    if edit is None:
        compiled.sim.gravity = (0, 0, -9.81 / 4)
    else:
        spec = aw.spec()
        edit(spec)
        compiled.scene.entities["robot"].spec_fn = lambda: spec
    randomized, expected, nominal = (
        aw.rollout(aw.start(cfg), 25)
        for cfg in (cfg_with(name, "scale", 0.25), compiled, cfg_with())
    )
    torch.testing.assert_close(randomized, expected, atol=1e-4, rtol=0)
    assert (randomized - nominal).abs().max() > 1e-2


ACTUATORS = {
    "xml": None,
    "builtin": ul.BuiltinPositionActuatorCfg,
    "torch": ul.IdealPdActuatorCfg,
}


@pytest.mark.parametrize(("operation", "value"), [("scale", 1.0), ("add", 0.0)])
@pytest.mark.parametrize("actuator", ACTUATORS)
def test_scaling_by_one_or_adding_zero_changes_nothing(actuator, operation, value):
    plain, neutral = cfg_with(), cfg_with()
    for name in EVENTS:
        neutral.events[name] = cfg_with(name, operation, value).events["dr"]
    for cfg in (plain, neutral):
        if ACTUATORS[actuator]:
            robot = cfg.scene.entities["robot"]
            robot.spec_fn = aw.spec_without_actuators
            robot.articulation.actuators = (
                ACTUATORS[actuator](
                    target_names_expr=aw.ACTUATED,
                    stiffness=9.1,
                    damping=0.31,
                    effort_limit=2.2,
                    armature=0.023,
                ),
            )
    assert torch.equal(aw.rollout(aw.start(plain), 30), aw.rollout(aw.start(neutral), 30))


def test_a_tripled_mass_rests_as_a_recompiled_model_does():
    xml = """<mujoco><worldbody><body name="ball" pos="0 0 0.1"><freejoint/>
        <inertial pos="0 0 0" mass="{}" diaginertia="0.01 0.01 0.01"/>
        <geom name="ball" size="0.1"/></body></worldbody></mujoco>"""

    def settle(mass, events):
        ball = ul.EntityCfg(spec_fn=lambda: mujoco.MjSpec.from_string(xml.format(mass)))
        touch = ul.ContactSensorCfg(
            name="touch", primary=ul.ContactMatch("geom", "ball", "robot"), fields=("force", "dist")
        )
        scene = ul.SceneCfg(terrain=ul.TerrainCfg(), entities={"robot": ball}, sensors=(touch,))
        env = aw.start(ul.ManagerBasedRlEnvCfg(decimation=50, scene=scene, events=events))
        for _ in range(4):
            env.step(torch.zeros(1, 0))
        return env.scene["touch"].data.dist.item(), env.scene["touch"].data.force[0, 0, 0].item()

    depth, force = settle(2, {"heavy": aw.event(dr.body_mass, ranges=(3, 3))})
    assert (depth, force) == pytest.approx(settle(6, {}), rel=1e-5)
    assert depth < 0 and force == pytest.approx(6 * 9.81, rel=1e-3)


def test_events_on_different_axes_and_rows_merge():
    cfg = aw.plain_cfg(3)
    cfg.events = {
        "x": aw.event(dr.body_com_offset, "startup", ranges={0: (0.1, 0.1)}, asset_cfg=BASE),
        "z": aw.event(dr.body_com_offset, ranges=(0.2, 0.3), axes=[2], asset_cfg=BASE),
    }
    env = aw.start(cfg)
    before = env.sim.backend.get_view("body_ipos")[:, 2].clone()
    env.reset(env_ids=[1])
    after = env.sim.backend.get_view("body_ipos")[:, 2]
    assert (before != after).nonzero().tolist() == [[1, 2]]
    assert after[1, :2].tolist() == pytest.approx([0.13, -0.02])


def test_an_impossible_value_is_refused():
    with pytest.raises(unisim.InvalidRequestError, match="'body_mass' is negative"):
        aw.start(cfg_with("mass", "add", -5))


def test_the_joint_events_also_go_by_the_names_of_their_fields():
    for event, field in (
        (dr.dof_armature, "dof_armature"),
        (dr.dof_damping, "dof_damping"),
        (dr.dof_frictionloss, "dof_frictionloss"),
    ):
        cfg = aw.plain_cfg(2, events={"it": aw.event(event, "startup", ranges=(0.25, 0.25))})
        assert (aw.start(cfg).sim.transaction.read(field)[:, 6:] == 0.25).all()
