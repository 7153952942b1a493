"""Loads the policy of a run's folder, and steps it for one episode."""

import sys

import torch

import unilab


def mean_return(run_dir: str, num_envs: int = 16) -> float:
    policy = unilab.TrainedRun(run_dir)
    with policy.make_env(num_envs) as env:
        obs, _ = env.reset()
        total = torch.zeros(num_envs, device=env.device)
        running = torch.ones_like(total, dtype=torch.bool)
        for _ in range(env.max_episode_length):
            obs, reward, terminated, time_outs, _ = env.step(policy(obs))
            total += reward * running
            # An environment that ends is reset at once, so stop counting it.
            running &= ~(terminated | time_outs)
    return total.mean().item()


if __name__ == "__main__":
    print(f"Mean return: {mean_return(sys.argv[1]):.2f}")
