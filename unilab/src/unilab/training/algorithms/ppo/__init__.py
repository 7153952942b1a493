"""PPO: rsl-rl's learner for any device, and a faster one with the same results for a CPU."""

from unilab.training.algorithms.ppo.trainer import PpoTrainer

__all__ = ["PpoTrainer"]
