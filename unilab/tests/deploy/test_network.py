"""Whatever the model, its export gives the actions of the run, through `unilab_robot.Policy`."""

import numpy as np
import own_learning as own
import pytest
import torch

import unilab as ul
from unilab_robot import Policy, Readings

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The task uses")]

GATED = "algo.actor_model={class_name: own_learning.Gated, params: {opening: -1.0}}"


@pytest.mark.parametrize(
    ("settings", "batch", "state_size"),
    [
        ([*own.GRU, "algo=distill", "algo.activation=mish"], None, 6),
        ([*own.LSTM, *own.CAMERA], None, 20),
        (own.GRU, 1, 6),
        ([GATED, "algo.clip_actions=0.05"], None, 0),
    ],
    ids=["gru student", "lstm with images", "fixed batch", "own model, clipped"],
)
def test_a_robot_acts_as_the_run_does(cartpole_run, tmp_path, settings, batch, state_size):
    teacher = [f"algo.teacher={cartpole_run}"] * ("algo=distill" in settings)
    run = ul.TrainedRun(own.train(tmp_path / "run", *settings, *teacher, "algo.learning_rate=0.03"))
    folder, actions = ul.export(run, tmp_path / "out", batch), []
    with run.make_env(1) as env:
        pictures = {"own_learning.picture": lambda readings: own.picture(env).flatten().tolist()}
        policy = Policy(folder, pictures if "camera" in env.cfg.observations else None)
        assert policy.manifest["recurrent_state"] == ({"size": state_size} if state_size else None)
        robot, (obs, _) = env.scene["robot"], env.reset()
        for _ in range(15):  # Into a second episode.
            joints = (robot.data.joint_pos, robot.data.joint_vel)
            position, speed = (
                dict(zip(robot.joint_names, x[0].tolist(), strict=True)) for x in joints
            )
            policy(Readings(position, speed, [1, 0, 0, 0], [0, 0, 0]))
            actions.append(run(obs))
            np.testing.assert_allclose(policy.action, actions[-1][0], atol=1e-5, rtol=0)
            obs = env.step(actions[-1]).obs
            if env.reset_buf.any():
                policy.reset()
    assert torch.cat(actions).abs().max() > 0.01


def test_a_recurrent_student_is_crosschecked(cartpole_run, tmp_path):
    student = ["algo=distill", f"algo.teacher={cartpole_run}", *own.LSTM, "algo.learning_rate=0.03"]
    run = ul.TrainedRun(own.train(tmp_path, *student))
    run({"actor": torch.ones(3, 4)})  # What it remembers must not reach the episodes.
    report = ul.crosscheck(run, backends=[], episodes=8)
    assert report["engines"]["mujoco"]["episode_seconds"]["mean"] == pytest.approx(0.2, abs=0.02)
