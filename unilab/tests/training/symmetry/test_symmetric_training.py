"""PPO with symmetry, from the config to the trained policy."""

import awkward as aw
import pytest
import torch

import unilab as ul
from unilab.runs.checkpoint import load_checkpoint
from unisim.math import quat_from_euler_xyz

BRIEF = ["env.scene.num_envs=16", "algo.num_steps_per_env=8", "training.device=cpu"]


def train(folder, iterations):
    settings = [f"training.run_dir={folder}", f"training.max_iterations={iterations}"]
    ul.train(ul.load_run("go1_joystick", [*BRIEF, "algo.symmetry=true", *settings]))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("symmetric") / "run"
    train(folder, 3)
    return folder


def other_side(joints):
    """Written out for the Go1, so that it owes nothing to the derived mirror."""
    return (joints.view(2, 2, 3).flip(1) * torch.tensor([-1, 1, 1])).flatten()


@pytest.mark.slow
def test_a_trained_policy_gives_the_mirrored_action_in_a_mirrored_state(run):
    policy = ul.TrainedRun(run, ["env.observations.actor.enable_corruption=false"])
    torch.manual_seed(0)

    def pair(values, mirror):
        return torch.stack([values, mirror(values) if callable(mirror) else values * mirror])

    polar, axial = torch.tensor([1, -1, 1]), torch.tensor([-1, 1, -1])
    with policy.make_env(2) as env:
        env.reset()
        robot, period = env.scene["robot"], env.cfg.rewards["gait"].params["period"]
        robot.data.encoder_bias.copy_(pair(0.02 * torch.randn(12), other_side))
        twist = pair(torch.tensor([0.5, 0.3, 0.8]), torch.tensor([1, -1, -1]))
        env.command_manager.get_command("twist").copy_(twist)
        for step in range(6):  # Twice the history.
            env.episode_length_buf = torch.tensor([step, step + round(period / env.step_dt / 2)])
            turn = quat_from_euler_xyz(*pair(0.3 * torch.randn(3), axial).T)
            velocities = pair(torch.randn(3), polar), pair(torch.randn(3), axial)
            robot.write_root_state_to_sim(torch.cat([torch.ones(2, 3), turn, *velocities], dim=1))
            position = robot.data.default_joint_pos + pair(0.2 * torch.randn(12), other_side)
            robot.write_joint_state_to_sim(position, pair(torch.randn(12), other_side))
            env.action_manager.process_action(pair(torch.randn(12), other_side))
            env.sim.forward()
            action, mirrored = policy(env.observation_manager.compute(update_history=True))
    assert (action - mirrored).abs().max() > 0.01
    torch.testing.assert_close(mirrored, other_side(action), atol=1e-4, rtol=0)


@pytest.mark.slow
def test_resume_is_exact(run, tmp_path):
    train(tmp_path / "run", 1)
    ul.resume(tmp_path / "run", ["training.max_iterations=3"])
    last = "checkpoints/iteration_000003.safetensors"
    aw.assert_same(load_checkpoint(run / last), load_checkpoint(tmp_path / "run" / last))
