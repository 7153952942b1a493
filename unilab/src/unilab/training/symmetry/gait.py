"""The gait's clock, which the mirror shifts by half a period."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from unilab.envs import ManagerBasedRlEnv
from unilab.scene import SceneEntityCfg
from unilab.training.symmetry.permutation import AsymmetryError
from unisim.math import quat_apply_inverse

_FOOT_TOLERANCE = 0.01
"""In metres. It is more than a joint has, since those above the foot add to it."""


def clock_period(env: ManagerBasedRlEnv) -> float | None:
    """In seconds: the parameter `period` of the first reward or observation that has one."""
    groups = (group.terms for group in env.cfg.observations.values() if group)
    sections: list[dict[str, Any]] = [env.cfg.rewards, *groups]
    periods = (term.params.get("period") for terms in sections for term in terms.values() if term)
    return next((period for period in periods if isinstance(period, int | float) and period), None)


def check_gaits(env: ManagerBasedRlEnv) -> None:
    """Raises unless each foot of a gait reward swings half a period after its counterpart.

    A gait reward has `feet`, which names sites, and one of its `offsets` for each. `env` must be
    in its default pose.
    """
    for name, term in env.cfg.rewards.items():
        params = term.params if term and term.weight else {}
        feet, offsets = params.get("feet"), params.get("offsets")
        if not isinstance(feet, SceneEntityCfg) or offsets is None:
            continue
        entity = env.scene.entity(feet.name)
        names = feet.site_names or entity.site_names
        if len(names) != len(offsets):
            continue
        data, sites = entity.data, [entity.site_names.index(site) for site in names]
        arms = data.site_pos_w[0, sites] - data.root_link_pos_w[0]
        places = quat_apply_inverse(data.root_link_quat_w[:1], arms)
        images = places * places.new_tensor([1, -1, 1])
        distances, partners = (places.unsqueeze(1) - images).norm(dim=2).min(1)
        for i, j in enumerate(partners.tolist()):
            if distances[i] > _FOOT_TOLERANCE:
                raise AsymmetryError(
                    f"Foot '{names[i]}' of reward '{name}' is {distances[i] * 1000:.1f} mm from the"
                    f" mirror image of '{names[j]}', and symmetry allows"
                    f" {_FOOT_TOLERANCE * 1000:.0f} mm."
                )
            if abs((offsets[i] - offsets[j]) % 1 - 0.5) > 0.01:
                raise AsymmetryError(
                    f"Reward '{name}' gives the feet '{names[i]}' and '{names[j]}' the offsets"
                    f" {offsets[i]:g} and {offsets[j]:g}. In a symmetric gait, such as a trot or"
                    " a walk, a foot and its counterpart are half a period apart."
                )


def refuse_clocks(group: str, now: Mapping[str, Tensor], later: Mapping[str, Tensor]) -> None:
    """Raises for a term that rises and falls with time alone, in a task that gives no period."""
    for term, values in now.items():
        change = later[term] - values
        if ((change > 1e-4).any(0) & (change < -1e-4).any(0)).any():
            raise AsymmetryError(
                f"Observation '{group}/{term}' is a clock, which the mirror must shift by half a"
                " period, but no term has a parameter named 'period' that gives it in seconds."
            )
