"""`find_mirrors`: how a task's actions and observations change when left and right swap."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import torch

from unilab.envs import ManagerBasedRlEnv
from unilab.training.symmetry.gait import refuse_clocks
from unilab.training.symmetry.observations import mirror_group
from unilab.training.symmetry.permutation import SignedPermutation
from unilab.training.symmetry.probe import Probe
from unilab.training.symmetry.rewards import check_rewards


@dataclass(frozen=True)
class Mirrors:
    """On the CPU, whatever device the environment has."""

    actions: SignedPermutation
    groups: Mapping[str, SignedPermutation]

    def observations(self, groups: Iterable[str]) -> SignedPermutation:
        """The mirror of these groups, concatenated in order."""
        return SignedPermutation.concatenate(self.groups[group] for group in groups)


def find_mirrors(env: ManagerBasedRlEnv, groups: Iterable[str]) -> Mirrors:
    """Derives the mirrors of the action and of the observation `groups`, and checks them.

    `env` and Torch's generators are left as they were.

    Raises:
        AsymmetryError: It names the joint or term that has no mirror image.
    """
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        torch.random.fork_rng(devices=[]),
        contextlib.closing(Probe(env, list(dict.fromkeys(groups)))) as probe,
    ):
        survey, mirrors = probe.survey(), {}
        for name, group in probe.env.observation_manager.groups.items():
            if probe.period is None:
                refuse_clocks(
                    name, survey.unstepped.observations[name], survey.later.observations[name]
                )
            mirrors[name] = mirror_group(name, group, survey)
        check_rewards(survey)
        return Mirrors(probe.actions, mirrors)
