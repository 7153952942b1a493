"""The stepping pattern, against the places to which its targets put the feet in plain MuJoCo."""

import math

import mujoco
import numpy as np
import pytest
import torch

import unilab as ul
from unilab import mdp


@pytest.fixture(scope="module", params=["go2_joystick", "g1_joystick"])
def env(request):
    cfg = ul.load_task(request.param, ["env.scene.num_envs=25"])
    cfg.events, cfg.curriculum = {}, {}
    with ul.make_manager_based_rl_env(cfg) as env:
        env.reset()
        yield env


def feet_moved_by_pattern(env, command, velocity, step, **changes):
    """Finds the action that costs nothing, from the parabola of each joint, and poses the model."""
    term, robot = env.reward_manager.get_term_cfg("steps"), env.scene["robot"]
    assert isinstance(term.func, mdp.actions_follow_gait)
    action = env.action_manager.get_term("joint_pos")
    env.command_manager.get_command("twist")[:] = torch.tensor(command)
    robot.write_root_link_velocity_b_to_sim(torch.tensor([[*velocity, 0.0, 0, 0, 0]] * 25))
    env.sim.forward()
    env.episode_length_buf = torch.full((25,), step)
    env.action_manager.process_action(
        torch.cat([torch.eye(12), -torch.eye(12), torch.zeros(1, 12)])
    )
    more, less, none = term.func(env, **term.params | changes).double().split(12)
    best = (less - more) / (2 * (more + less - 2 * none)) * action.scale

    model = env.sim.backend.scene.models[0]
    data, places = mujoco.MjData(model), []
    for offsets in (0 * best, best):
        for name, angle in zip(action.target_names, action.offset[0] + offsets, strict=True):
            data.joint(f"robot/{name}").qpos = float(angle)
        mujoco.mj_kinematics(model, data)
        sites = term.params["feet"].site_names
        places.append(np.array([data.site(f"robot/{name}").xpos for name in sites]))
    return places[1] - places[0], places[0] - data.qpos[:3], term.params


def test_the_first_foot_rises_while_the_second_stays_down(env):
    moved, _, params = feet_moved_by_pattern(env, [1e-4, 0, 0], [0, 0], 5, period=0.4)
    np.testing.assert_allclose(moved[0], [0, 0, params["swing_height"]], atol=0.012)
    np.testing.assert_allclose(moved[1], 0, atol=1e-3)


def test_a_foot_lands_a_quarter_of_a_period_ahead_of_its_command(env):
    moved, rest, _ = feet_moved_by_pattern(env, [0.2, -0.1, 0.3], [0.2, -0.1], 10, period=0.4)
    speed = [0.2, -0.1] + 0.3 * rest[:, 1::-1] * [-1, 1]
    np.testing.assert_allclose(moved[0, :2], 0.1 * speed[0], atol=3e-3)
    np.testing.assert_allclose(moved[1, :2], -0.1 * speed[1], atol=3e-3)


@pytest.mark.parametrize(("speed", "share"), [(0.1, 0), (0.25, 0.5), (0.4, 1)])
def test_a_robot_at_rest_steps_only_to_catch_a_shove(env, speed, share):
    settings = {"period": 0.4, "capture_time": 0.1, "shoved_speed": (0.2, 0.3)}
    direction = np.array([math.cos(1), math.sin(1)])
    moved, _, _ = feet_moved_by_pattern(
        env, [0, 0, 0], (speed * direction).tolist(), 10, **settings
    )
    np.testing.assert_allclose(moved[0, :2], share * 0.1 * speed * direction, atol=3e-3)
    np.testing.assert_allclose(moved[1], 0, atol=1e-3)


def test_a_foot_that_the_action_cannot_move_is_refused():
    overrides = ["env.scene.num_envs=1", "env.actions.joint_pos.actuator_names=[F.*]"]
    with pytest.raises(ul.UnilabError, match="No joint of the action moves the foot 'RR'"):
        ul.make_manager_based_rl_env(ul.load_task("go2_joystick", overrides))
