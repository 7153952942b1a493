"""The mirror that is derived from a task, and what is refused."""

import functools
import pickle

import mujoco
import pytest
import torch

import unilab as ul
from unilab import mdp
from unilab.scene import ContactMatch, ContactSensorCfg, SceneEntityCfg
from unilab.training.symmetry import AsymmetryError, find_mirrors
from unisim.math import quat_apply_inverse

# Go1's legs are in the order FR, FL, RR, RL, and each has a hip that rolls, a thigh and a calf.
JOINTS = "-3 4 5 -0 1 2 -9 10 11 -6 7 8"


def task(name="go1_walk_flat", *overrides):
    return ul.load_task(name, ["env.scene.num_envs=2", "training.device=cpu", *overrides])


def mirrors_of(cfg):
    with ul.make_manager_based_rl_env(cfg) as env:
        return find_mirrors(env, env.observation_manager.groups)


def spelled(mirror):
    pairs = zip(mirror.index.tolist(), mirror.sign.tolist(), strict=True)
    return " ".join(f"{'-' * (sign < 0)}{index}" for index, sign in pairs)


def observing(cfg, **groups):
    """Each group is a term, or a dict of terms."""
    cfg.observations = {
        name: ul.ObservationGroupCfg(terms=terms if isinstance(terms, dict) else {"it": terms})
        for name, terms in groups.items()
    }
    return cfg


def term(func, params=(), **settings):
    return ul.ObservationTermCfg(func=func, params=dict(params), **settings)


def joints(*names):
    return {"asset_cfg": SceneEntityCfg("robot", joint_names=names)}


def edited(edit):
    cfg = task()
    robot = cfg.scene.entities["robot"]
    spec = mujoco.MjSpec.from_file(str(robot.source_path))
    edit(spec)
    robot.model_file, robot.spec_fn = None, spec.copy
    return cfg


class feet_in_base:
    def __init__(self, cfg, env):
        self.data = env.scene["robot"].data
        self.sites = env.scene["robot"].find_sites(["FR", "FL"])[0]

    def __call__(self, env):
        arms = self.data.site_pos_w[:, self.sites] - self.data.root_link_pos_w[:, None]
        return quat_apply_inverse(self.data.root_link_quat_w[:, None], arms).flatten(1)


def contacts(env, field):
    return getattr(env.scene["touch"].data, field).flatten(1).float()


def own_clock(env, seconds):
    return mdp.gait_phase(env, seconds)


def test_each_term_gets_the_mirror_that_geometry_gives_it():
    clock = {"period": 0.42, "command_name": "twist", "still_below": 0.1}  # 21 steps.
    cases = {
        "lin_vel": (term(mdp.base_lin_vel), "0 -1 2"),
        "gyro": (term(mdp.base_ang_vel, history_length=2), "-0 1 -2 -3 4 -5"),
        "gravity": (term(mdp.projected_gravity, clip=(-1, 1), scale=2), "0 -1 2"),
        "encoders": (term(mdp.joint_pos_rel, {"biased": True}), JOINTS),
        "hips": (term(mdp.joint_pos_rel, joints("F._hip_joint"), scale=(1, -1)), "1 0"),
        "joint_vel": (term(mdp.joint_vel_rel), JOINTS),
        "action": (term(mdp.last_action), JOINTS),
        "command": (term(mdp.generated_commands, {"command_name": "twist"}), "0 -1 -2"),
        "clock": (term(mdp.gait_phase, clock), "-0 -1"),
        "own": (term(feet_in_base), "3 -4 5 0 -1 2"),
        "found": (term(contacts, {"field": "found"}), "1 0 3 2"),
        "air_time": (term(contacts, {"field": "current_air_time"}), "1 0 3 2"),
        "torque": (term(lambda env: env.scene["robot"].data.actuator_force), None),
        "sides": (
            {side: term(mdp.joint_pos_rel, joints(f"F{side}_calf_joint")) for side in "LR"},
            "1 0",
        ),
        "twice": (
            {"now": term(mdp.base_lin_vel), "past": term(mdp.base_lin_vel, history_length=2)},
            "0 -1 2 3 -4 5 6 -7 8",
        ),
    }
    cfg = task("go1_walk_flat", "env.rewards.gait.params.period=0.42")
    feet = ContactMatch("geom", ".*_foot_collision", "robot")
    cfg.scene.sensors = (ContactSensorCfg(name="touch", primary=feet, track_air_time=True),)
    mirrors = mirrors_of(observing(cfg, **{name: case[0] for name, case in cases.items()}))
    found = {name: spelled(mirrors.observations([name])) for name in cases}
    assert found.pop("torque") == "-2 3 -0 1 -6 7 -4 5 9 8 11 10"  # Hips and thighs come first.
    assert found == {name: cases[name][1] for name in found}
    assert spelled(mirrors.actions) == JOINTS
    assert spelled(mirrors.observations(["clock", "hips"])) == "-0 -1 3 2"


def test_a_scan_of_rough_ground_swaps_its_rows():
    cfg = task("g1_walk_rough")
    heights = term(lambda env: env.scene["feet"].data.heights)
    cfg.observations["feet"] = ul.ObservationGroupCfg(terms={"heights": heights})
    mirrors = mirrors_of(cfg)
    assert spelled(mirrors.observations(["scan"])) == "10 11 12 13 14 5 6 7 8 9 0 1 2 3 4"
    assert spelled(mirrors.observations(["feet"])) == "1 0"
    assert spelled(mirrors.actions) == "6 -7 -8 9 10 -11 0 -1 -2 3 4 -5"


def test_the_training_environment_and_the_generator_are_left_alone():
    runs = []
    for derive in (False, True):
        with ul.make_manager_based_rl_env(observing(task(), actor=term(feet_in_base))) as env:
            env.reset()
            if derive:
                find_mirrors(env, ["actor"])
            steps = [env.step(torch.randn(2, 12)) for _ in range(3)]
            runs.append((steps[-1].obs["actor"], steps[-1].reward, env.config_state()))
    assert torch.equal(runs[0][0], runs[1][0]) and torch.equal(runs[0][1], runs[1][1])
    assert runs[0][2] == runs[1][2]


def move_knee(metres, spec):
    spec.body("FL_calf").pos[0] += metres


def test_a_joint_may_be_5_mm_off_and_a_leg_may_weigh_anything():
    def edit(spec):
        move_knee(0.005, spec)
        spec.body("FL_thigh").mass *= 4

    cfg = observing(edited(edit), feet=term(feet_in_base), joints=term(mdp.joint_vel_rel))
    assert spelled(mirrors_of(cfg).observations(["feet"])) == "3 -4 5 0 -1 2"


def test_a_reversed_axis_reverses_the_sign():
    def edit(spec):
        spec.joint("FL_hip_joint").axis *= -1

    assert spelled(mirrors_of(edited(edit)).actions) == "3 4 5 0 1 2 -9 10 11 -6 7 8"


def tilt_knee(spec):
    spec.joint("RL_calf_joint").axis = (0.1, 1, 0)


def lengthen_shin(spec):
    spec.site("FL").pos[2] -= 0.02


def overridden(*overrides):
    return lambda: task("go1_walk_flat", *overrides)


def with_term(cfg):
    return lambda: observing(task(), actor=cfg)


def with_a_clock_and_no_period():
    cfg = observing(task(), actor=term(own_clock, {"seconds": 0.4}))
    cfg.rewards = {}
    return cfg


ROBOT, ACTION = "env.scene.entities.robot", "env.actions.joint_pos"
REFUSALS = {
    "'FR_calf_joint' is 6.0 mm from the mirror image of 'FL_calf_joint'": lambda: edited(
        functools.partial(move_knee, 0.006)
    ),
    "axis of joint 'RR_calf_joint' is 5.7 degrees": lambda: edited(tilt_knee),
    "Foot 'FR' of reward 'gait' is 20.0 mm": lambda: edited(lengthen_shin),
    "default position of joint 'FR_hip_joint'": overridden(
        f"{ROBOT}.init_state.joint_pos.FL_hip_joint=0.1"
    ),
    "'FR_calf_joint' has a stiffness of 20": overridden(
        f"{ROBOT}.articulation.actuators.0.target_names_expr=['.*(hip|thigh|L_calf)_joint']",
        f"{ROBOT}.articulation.actuators.1.target_names_expr=[.R_calf_joint]",
        f"{ROBOT}.articulation.actuators.1.stiffness=20",
    ),
    "nothing drives its counterpart 'RR_hip_joint'": overridden(
        f"{ACTION}.actuator_names=[F.*,RL.*]"
    ),
    "'FR_hip_joint' the scale 0.5": overridden(f"{ACTION}.scale={{FR_hip_joint:0.5}}"),
    "'FR_hip_joint' the offset 0.1": overridden(
        f"{ACTION}.use_default_offset=false", f"{ACTION}.offset=0.1"
    ),
    "'FR_hip_joint' the lower clip -1": overridden(
        f"{ACTION}.clip={{FR_hip_joint:[-1,2],FL_hip_joint:[-1,2]}}"
    ),
    "Reward 'gait' gives the feet 'FR' and 'FL' the offsets 0 and 0": overridden(
        "env.rewards.gait.params.offsets=[0,0,0.5,0.5]"
    ),
    "Reward 'posture' differs": overridden(
        "env.rewards.posture.params.asset_cfg={name:robot,joint_names:[FL.*]}"
    ),
    "observation 'actor/it' has no counterpart": with_term(term(mdp.joint_vel_rel, joints("FL.*"))),
    "Value 1 of observation 'actor/it' has the clip": with_term(
        term(mdp.base_lin_vel, clip=(-1, 2))
    ),
    "observation 'actor/it' has the scale 1": with_term(
        term(mdp.joint_pos_rel, joints("F._hip_joint"), scale=(1, 2))
    ),
    "'actor/it' does not change": with_term(term(lambda env: torch.ones(env.num_envs, 2))),
    "'actor/it' is a clock": with_a_clock_and_no_period,
    "Command 'motion' is not a velocity": lambda: task("g1_motion_tracking"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_the_joint_or_term_and_the_way_out(message):
    with pytest.raises(AsymmetryError) as caught:
        mirrors_of(REFUSALS[message]())
    assert message in str(caught.value)
    assert str(caught.value).endswith("algo.symmetry=false.")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
