"""FlashSAC learns to repeat a command, in a task whose best policy is known.

An action is paid one step late, and returns span one step. So no reward depends on the action
beside it in the replay, and only a critic that bootstraps from the right state can guide the actor.
"""

import awkward as aw
import pytest
import torch

import unilab as ul
from unilab import mdp

LIMIT = 0.8


def run_cfg(folder):
    env = aw.plain_cfg(32, decimation=1, episode_length_s=0.04)  # Eight steps.
    env.scene.entities["robot"].collides = False
    ranges = dict.fromkeys(("lin_vel_x", "lin_vel_y", "ang_vel_z"), (-LIMIT, LIMIT))
    env.commands["goal"] = mdp.UniformVelocityCommandCfg(
        entity_name="robot", resampling_time_range=(10, 10), ranges=ranges
    )
    goal = aw.obs(mdp.generated_commands, params={"command_name": "goal"})
    env.observations = {"actor": aw.group(goal=goal, action=aw.obs(mdp.last_action))}
    env.rewards = {"miss": ul.RewardTermCfg(func=aw.miss_of_the_action_before, weight=-1)}
    env.terminations["time_out"] = ul.TerminationTermCfg(func=mdp.time_out, time_out=True)
    algo = ul.FlashSacCfg(
        num_steps_per_env=40,
        batch_size=128,
        replay_capacity=4096,  # It fills, and wraps around.
        warmup_transitions=512,
        num_return_steps=1,
        actor_width=16,
        critic_width=32,
        num_blocks=1,
        expansion=1,
        learning_rate=0.01,
        tau=0.2,
        gamma=0.5,
        target_entropy_std=0.3,
        action_range=(-1, 1),
    )
    training = ul.TrainingCfg(device="cpu", torch_threads=1, max_iterations=5, run_dir=str(folder))
    return ul.RunCfg(task="repeat", env=env, algo=algo, training=training)


def mean_miss(policy):
    goals = (torch.rand(500, 3, generator=torch.Generator().manual_seed(0)) * 2 - 1) * LIMIT
    actions = torch.zeros_like(goals)
    for _ in range(3):
        actions = policy({"actor": torch.cat([goals, actions], dim=1)})
    return (actions - goals).abs().mean()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The task uses .awkward., which is not installed")
def test_the_stored_policy_repeats_its_command(tmp_path):
    ul.train(run_cfg(tmp_path / "run"))
    # A policy that ignores the command misses by 0.4 at best.
    assert mean_miss(ul.TrainedRun(tmp_path / "run")) < 0.25
