"""Randomization of mass, centre of mass and inertia together as a real body could have them."""

from __future__ import annotations

import torch

from unilab.compat.rotations import quat_from_matrix
from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import requires_model_fields
from unilab.mdp.common import ROBOT
from unilab.mdp.dr.sampling import (
    Distribution,
    Pair,
    chosen_columns,
    sample_range,
)
from unilab.rows import accepts_mask, select
from unilab.scene import SceneEntityCfg
from unisim import Rows
from unisim.math import matrix_from_quat

_FIELDS = ("body_mass", "body_ipos", "body_inertia", "body_iquat")
_NONE = (0.0, 0.0)


@accepts_mask
@requires_model_fields(*_FIELDS)
def pseudo_inertia(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    alpha_range: Pair = _NONE,
    d_range: Pair | None = None,
    d1_range: Pair = _NONE,
    d2_range: Pair = _NONE,
    d3_range: Pair = _NONE,
    s12_range: Pair = _NONE,
    s13_range: Pair = _NONE,
    s23_range: Pair = _NONE,
    t_range: Pair | None = None,
    t1_range: Pair = _NONE,
    t2_range: Pair = _NONE,
    t3_range: Pair = _NONE,
    distribution: Distribution = "uniform",
    asset_cfg: SceneEntityCfg = ROBOT,
) -> None:
    """Stretches, shears and shifts the matter of bodies, after Rucker and Wensing (2022).

    The density is scaled by `exp(2 alpha)`. Along the body's three axes, `exp(d)` stretches and `t`
    shifts, and `s` shears in each plane. `d_range` and `t_range` stand for all three of their kind.
    """
    stretches, shifts = (d1_range, d2_range, d3_range), (t1_range, t2_range, t3_range)
    for name, common, own in (("d", d_range, stretches), ("t", t_range, shifts)):
        if common is not None and any(map(any, own)):
            raise ConfigError(f"Give {name}_range, or {name}1_range and the like, but not both.")
    pairs = [alpha_range, *(d_range or pair for pair in stretches), s12_range, s13_range, s23_range]
    pairs += [t_range or pair for pair in shifts]
    columns = chosen_columns(env.scene.entity(asset_cfg.name), asset_cfg, "body")
    mass, centre, moments, quat = (
        select(env.sim.backend.get_default(field), columns).double() for field in _FIELDS
    )
    # An unused range is no distribution at all, which a log_uniform one would refuse.
    alpha, d1, d2, d3, s12, s13, s23, *shift = (
        sample_range(env, pair, distribution if any(pair) else "uniform", mass.shape[1]).double()
        for pair in pairs
    )
    zero = torch.zeros_like(alpha)
    entries = [d1.exp(), s12, s13, zero, d2.exp(), s23, zero, zero, d3.exp()]
    deform, density = torch.stack(entries, dim=-1).unflatten(-1, (3, 3)), (2 * alpha).exp()

    # The second moments of mass about its centre, which deform as points do.
    axes = deform @ matrix_from_quat(quat)
    spread = (moments.sum(-1, keepdim=True) / 2 - moments).clamp(min=0) * density.unsqueeze(-1)
    spread, axes = torch.linalg.eigh((axes * spread.unsqueeze(-2)) @ axes.mT)
    values = (
        mass * density,
        (deform * centre.unsqueeze(-2)).sum(-1) + torch.stack(shift, dim=-1),
        spread.sum(-1, keepdim=True) - spread,
        quat_from_matrix(axes * axes.det()[..., None, None]),
    )
    for field, new in zip(_FIELDS, values, strict=True):
        env.sim.transaction.write(field, env.mask(env_ids), new, columns)
