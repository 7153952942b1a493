"""Averages the curves of episodes over the latest ones, since an iteration ends only a few."""

from __future__ import annotations

import collections

from unilab.training.reporting import Figures

_EPISODES = "Train/episodes"
_MEANS = ("Train/mean_", "Episode_Reward/", "Episode_Metrics/", "Metrics/")
_COUNTS = ("Episode_Termination/",)
_MOST_ITERATIONS = 100


class EpisodeWindow:
    """The fewest latest iterations that together have ended `episodes` episodes."""

    def __init__(self, episodes: int) -> None:
        self._episodes = episodes
        self._iterations: collections.deque[Figures] = collections.deque(maxlen=_MOST_ITERATIONS)

    def average(self, figures: Figures) -> Figures:
        """Takes an iteration's figures, and returns them with those of episodes averaged."""
        kept = self._iterations
        kept.append(figures)
        total = sum(earlier[_EPISODES] for earlier in kept)
        while len(kept) > 1 and total - kept[0][_EPISODES] >= self._episodes:
            total -= kept.popleft()[_EPISODES]
        averaged = dict(figures)
        for key in figures:
            if key.startswith(_COUNTS):
                averaged[key] = sum(earlier.get(key, 0) for earlier in kept) / len(kept)
            elif key.startswith(_MEANS):
                pairs = [(earlier[key], earlier[_EPISODES]) for earlier in kept if key in earlier]
                if episodes := sum(count for _, count in pairs):
                    averaged[key] = sum(mean * count for mean, count in pairs) / episodes
        return averaged
