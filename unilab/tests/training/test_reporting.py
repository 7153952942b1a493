import pytest
import torch

from unilab.envs import TorchEnvState
from unilab.training.reporting import EpisodeStats


def test_an_episode_counts_whole_in_the_iteration_that_ends_it():
    stats = EpisodeStats(2, torch.device("cpu"))

    def iterate(*steps):
        """Each step has a letter for each environment: `f` fails, and `t` times out."""
        for step in steps:
            ends = (torch.tensor([letter == kind for letter in step]) for kind in "ft")
            stats.add(TorchEnvState({}, torch.tensor([1.0, 10.0]), *ends, {"log": {}}))
        return stats.drain()

    assert iterate("..", "..") == {"Train/episodes": 0}
    assert iterate("f.", "..", "t.", "..") == {
        "Train/mean_return": 2.5,
        "Train/mean_episode_length": 2.5,
        "Train/episodes": 2,
    }
    assert stats.running.tolist() == [[1, 60], [1, 6]]
    assert iterate("ff")["Train/mean_return"] == pytest.approx((2 + 70) / 2)
    assert not stats.running.any()
