"""Two frictionless feet on rails: one slides along the ground, and the other is thrown."""

import awkward as aw
import mujoco
import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

import unilab as ul
from unilab import mdp

XML = """
<mujoco>
  <default><geom size="0.05" mass="2" condim="1" priority="1"/></default>
  <worldbody>
    <body name="frame">
      <site name="spare"/>
      <body name="slider" pos="0 0 0.05">
        <joint name="slider_x" type="slide" axis="1 0 0"/>
        <joint name="slider_z" type="slide" axis="0 0 1"/>
        <geom name="slider_foot"/><site name="slider"/>
      </body>
      <body name="thrown" pos="0 1 0.25">
        <joint name="thrown_x" type="slide" axis="0.6 0.8 0"/>
        <joint name="thrown_z" type="slide" axis="0 0 1"/>
        <geom name="thrown_foot"/><site name="thrown"/>
      </body>
      <body name="rider" pos="0 0 0.15">
        <joint name="rider_x" type="slide" axis="1 0 0"/>
        <joint name="rider_z" type="slide" axis="0 0 1"/>
        <geom name="rider" mass="1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
"""
SLIDING, THROWN, G = 0.5, 2.0, 9.81
LANDING_STEP = 11
"""A fall of 0.2 m takes 0.202 s, and a step is 0.02 s."""
FEET = ul.SceneEntityCfg("robot", site_names=("slider", "thrown"))
MOVING = {"command_name": "twist", "command_threshold": 0.5}
PARAMS = {
    mdp.feet_air_time: {"sensor_name": "feet", "threshold_min": 0.05, "threshold_max": 0.15}
    | MOVING,
    mdp.feet_slip: {"sensor_name": "feet", "asset_cfg": FEET} | MOVING,
    mdp.feet_clearance: MOVING
    | {"target_height": 0.1, "height_sensor_name": "heights", "asset_cfg": FEET},
    mdp.soft_landing: {"sensor_name": "feet"} | MOVING,
    mdp.self_collision_cost: {"sensor_name": "self", "force_threshold": 9.0},
}


def rails_cfg(**feet_fields):
    match = ul.ContactMatch
    feet = {"reduce": "netforce", "track_air_time": True, "history_length": 4} | feet_fields
    itself = {"primary": match("geom", "rider", "robot")}
    itself["secondary"] = match("subtree", "frame", "robot")
    sites = tuple(ul.ObjRef("site", name, "robot") for name in FEET.site_names)
    sensors = (
        ul.ContactSensorCfg(
            name="feet",
            primary=match("geom", ".*_foot", "robot"),
            secondary=match("body", "terrain"),
            **feet,
        ),
        ul.ContactSensorCfg(name="self", history_length=4, **itself),
        ul.ContactSensorCfg(name="self_now", **itself),
        ul.TerrainHeightSensorCfg(name="heights", frame=sites),
    )
    robot = ul.EntityCfg(
        spec_fn=lambda: mujoco.MjSpec.from_string(XML),
        init_state=ul.InitialStateCfg(joint_vel={"(slider|rider)_x": SLIDING, "thrown_x": THROWN}),
    )
    twist = mdp.UniformVelocityCommandCfg(
        entity_name="robot",
        resampling_time_range=(10, 10),
        ranges={"lin_vel_x": (1, 1), "lin_vel_y": (0, 0), "ang_vel_z": (0, 0)},
    )
    return ul.ManagerBasedRlEnvCfg(
        decimation=4,
        seed=1,
        scale_rewards_by_dt=False,
        sim=ul.SimulationCfg(timestep=0.005, num_threads=1),
        scene=ul.SceneCfg(
            num_envs=3, terrain=ul.TerrainCfg(), entities={"robot": robot}, sensors=sensors
        ),
        commands={"twist": twist},
        rewards={
            term.__name__: ul.RewardTermCfg(func=term, weight=1, params=dict(params))
            for term, params in PARAMS.items()
        },
    )


def run(env, steps):
    """Each term's values, `(steps, num_envs)`."""
    values = []
    for _ in range(steps):
        env.step(torch.zeros(3, 0))
        values.append(env.reward_manager.step_rewards.clone())
    return dict(zip(env.cfg.rewards, torch.stack(values).unbind(1), strict=True))


@pytest.fixture(scope="module")
def throw():
    """The second environment is told to move only just enough, and the third not quite."""
    env = aw.start(rails_cfg())
    commands = [[1, 0, 0], [0.18, -0.24, -0.21], [0.18, -0.24, -0.19]]
    env.command_manager.get_command("twist")[:] = torch.tensor(commands)
    return run(env, 40)


@pytest.fixture(scope="module")
def settled():
    env = aw.start(rails_cfg())
    run(env, 40)
    return env


def test_air_time_counts_a_foot_only_between_the_two_thresholds(throw):
    in_range = [0.05 < 0.02 * step < 0.15 for step in range(1, LANDING_STEP)]
    assert throw["feet_air_time"][: LANDING_STEP - 1, 0].tolist() == in_range


def test_slip_is_the_squared_speed_of_the_feet_that_are_down(throw):
    assert throw["feet_slip"][5, 0] == pytest.approx(SLIDING**2)
    assert throw["feet_slip"][-1, 0] == pytest.approx(SLIDING**2 + THROWN**2)


def test_clearance_weighs_each_height_error_by_the_ground_speed(throw):
    # After n semi-implicit substeps, a body has fallen by g dt^2 n (n + 1) / 2.
    height = 0.25 - G * 0.005**2 * 20 * 21 / 2
    expected = (height - 0.1) * THROWN + (0.1 - 0.05) * SLIDING
    assert throw["feet_clearance"][4, 0] == pytest.approx(expected, abs=1e-3)


def test_a_landing_costs_its_contact_force_once(throw):
    model, data = aw.oracle(aw.start(rails_cfg()), 0)
    mujoco.mj_step(model, data, 4 * LANDING_STEP)  # It leaves the forces of the last substep.
    (contact,) = np.flatnonzero((data.contact.geom == model.geom("robot/thrown_foot").id).any(1))
    force = np.zeros(6)
    mujoco.mj_contactForce(model, data, contact, force)
    assert force[0] > 2 * G  # More than its weight.
    costs = throw["soft_landing"][1 : LANDING_STEP + 2, 0].tolist()
    assert costs == pytest.approx([0] * (LANDING_STEP - 2) + [force[0], 0, 0], rel=1e-4)


@pytest.mark.parametrize("name", ["feet_air_time", "feet_slip", "feet_clearance", "soft_landing"])
def test_a_term_is_off_unless_speed_plus_turning_rate_is_over_the_threshold(throw, name):
    fast, slow, too_slow = throw[name].T
    assert fast.any() and torch.equal(fast, slow) and not too_slow.any()


def test_self_collisions_count_substeps_over_the_threshold_or_else_contacts(settled):
    # The rider weighs 9.81 N.
    assert mdp.self_collision_cost(settled, "self", 9.7).tolist() == [4] * 3
    assert mdp.self_collision_cost(settled, "self", 9.9).tolist() == [0] * 3
    assert mdp.self_collision_cost(settled, "self_now", 9.9).tolist() == [1] * 3
    assert mdp.self_collision_cost(settled, "feet", 1).tolist() == [4] * 3


def test_a_contact_is_illegal_if_any_force_is_over_the_threshold(settled):
    # The slider and its rider weigh 29.4 N.
    assert mdp.illegal_contact(settled, "feet", 29).tolist() == [True] * 3
    assert mdp.illegal_contact(settled, "feet", 30).tolist() == [False] * 3
    assert mdp.illegal_contact(settled, "self_now", 30).tolist() == [True] * 3


def test_an_impact_between_two_control_steps_is_illegal_too():
    env = aw.start(rails_cfg())
    run(env, LANDING_STEP)
    now = env.scene["feet"].data.force.norm(dim=2).max().item()
    assert mdp.illegal_contact(env, "feet", 1.5 * now).all()


@pytest.mark.parametrize(
    ("sensor", "term", "params", "message"),
    [
        ({"track_air_time": False}, "feet_air_time", {}, "track_air_time=True on sensor 'feet'"),
        ({"fields": ("found",)}, "soft_landing", {}, "Add 'force' to the fields of sensor 'feet'"),
        ({}, "feet_slip", {"asset_cfg": ul.SceneEntityCfg("robot")}, "2 readings.*3 sites"),
        ({}, "feet_slip", {"sensor_name": "heights"}, "'heights' is not a contact sensor"),
        ({}, "feet_clearance", {"height_sensor_name": "feet"}, "TerrainHeightSensorCfg"),
    ],
)
def test_a_sensor_that_does_not_suit_the_term_is_refused(sensor, term, params, message):
    cfg = rails_cfg(**sensor)
    cfg.rewards[term].params |= params
    with pytest.raises(ul.ConfigError, match=f"Reward '{term}'.*{message}"):
        run(aw.start(cfg), 1)


def ending_cfg():
    cfg = rails_cfg()
    params = {"sensor_name": "feet", "force_threshold": 100}
    cfg.terminations["hit"] = ul.TerminationTermCfg(func=mdp.illegal_contact, params=params)
    return cfg


def test_no_term_makes_the_host_wait_for_a_device():
    env = aw.start(ending_cfg())
    run(env, 1)
    # Fake tensors have shapes but no values, so reading one raises an error.
    with FakeTensorMode(allow_non_fake_inputs=True):
        for cfg in (*env.cfg.rewards.values(), *env.cfg.terminations.values()):
            assert cfg.func(env, **cfg.params).shape == (3,)


@pytest.mark.slow
def test_the_terms_compile():
    cfg = ending_cfg()
    cfg.fusion.mode, cfg.fusion.compiled = "compiled", ("rewards", "terminations")
    plain, compiled = aw.start(ending_cfg()), aw.start(cfg)
    torch.testing.assert_close(run(compiled, 15), run(plain, 15))
    assert compiled.episode_length_buf.tolist() == [15 - LANDING_STEP] * 3


def test_the_observations_of_the_feet_tell_the_one_in_the_air_from_the_one_that_slides():
    env = aw.start(rails_cfg())
    run(env, 9)
    force = env.scene["feet"].data.force[0, 0, 2].item()
    assert abs(force) == pytest.approx(3 * G, rel=0.02)
    assert mdp.foot_contact(env, "feet")[0].tolist() == [1, 0]
    assert mdp.foot_air_time(env, "feet")[0].tolist() == pytest.approx([0, 0.18])
    heights = [0.05, 0.25 - G * 0.18 * 0.185 / 2]
    assert mdp.foot_height(env, "heights")[0].tolist() == pytest.approx(heights, abs=2e-3)
    squeezed = [0, 0, np.sign(force) * np.log(1 + abs(force)), 0, 0, 0]
    assert mdp.foot_contact_forces(env, "feet")[0].tolist() == pytest.approx(squeezed, abs=1e-5)


def test_a_swing_is_judged_once_by_its_peak_as_the_foot_lands():
    cfg = rails_cfg()
    params = {"sensor_name": "feet", "height_sensor_name": "heights", "target_height": 0.1}
    cfg.rewards["swing"] = ul.RewardTermCfg(
        func=mdp.feet_swing_height, weight=1, params=params | MOVING
    )
    costs = run(aw.start(cfg), LANDING_STEP + 1)["swing"][1:, 0]
    peak = 0.25 - G * 0.02 * 0.025 / 2
    assert costs.tolist() == pytest.approx(
        [0] * (LANDING_STEP - 2) + [(peak / 0.1 - 1) ** 2, 0], 1e-3
    )
