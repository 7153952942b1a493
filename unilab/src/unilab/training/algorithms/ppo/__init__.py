"""PPO: rsl-rl's learner for any device, and a faster one with the same results for a CPU."""

from unilab.training.algorithms.ppo.trainer import PpoTrainer, needs_autograd

__all__ = ["PpoTrainer", "needs_autograd"]
