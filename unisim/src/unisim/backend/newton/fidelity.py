"""Refuses a scene that Newton imported as something else. Its importer drops much unannounced."""

from __future__ import annotations

import dataclasses
from typing import Any

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp

from unisim import ComposedScene, UnsupportedError
from unisim.backend.newton.model import Layout

_COUNTS = {
    "nv": "degrees of freedom",
    "nu": "controls",
    "na": "actuator dynamics",
    "ntendon": "tendons",
    "neq": "equality constraints",
    "npair": "explicit contact pairs",
    "nflex": "flexes",
    "nhistory": "actuator delays",
    "nplastic": "yielding springs",
}
_KINDS = {"body": "body", "jnt": "joint", "dof": "joint", "eq": "equality"}

_DISCRETE = (
    *("jnt_type", "jnt_actgravcomp", "geom_type", "geom_condim", "geom_priority"),
    *("actuator_trntype", "actuator_dyntype", "actuator_gaintype", "actuator_biastype"),
    *("actuator_ctrllimited", "actuator_forcelimited", "actuator_actlimited", "actuator_actearly"),
    *("tendon_limited", "tendon_actfrclimited", "eq_type", "eq_active0", "pair_dim"),
)
"""Compared, along with every array of real numbers that is not in `_RESTATED`."""

_RESTATED = (
    *("body_pos", "body_quat", "body_iquat", "body_inertia", "body_subtreemass"),
    *("geom_pos", "geom_quat", "geom_size", "geom_aabb", "geom_rbound", "geom_rgba"),
    *("site_size", "site_quat", "dof_length", "eq_data", "actuator_lengthrange"),
)
"""Newton may give the same physics in other numbers. The inverse weights cover the inertias."""

_ONLY_WHERE = {
    **dict.fromkeys(("jnt_range", "jnt_solref", "jnt_solimp", "jnt_margin"), "jnt_limited"),
    "jnt_actfrcrange": "jnt_actfrclimited",
    "actuator_ctrlrange": "actuator_ctrllimited",
    "actuator_forcerange": "actuator_forcelimited",
    "actuator_actrange": "actuator_actlimited",
    "tendon_range": "tendon_limited",
}


def check_import(scene: ComposedScene, solver: Any, layout: Layout) -> None:
    """Compares what the solver will step with each variant of the scene."""
    for count, what in _COUNTS.items():
        if getattr(scene.model, count) != getattr(solver.mj_model, count):
            raise UnsupportedError(f"Backend 'newton' cannot import all of this scene's {what}.")
    for field in dataclasses.fields(solver.mjw_model):
        name, prefix = field.name, field.name.split("_")[0]
        array = getattr(solver.mjw_model, name)
        if prefix not in (*layout.solver, "tendon", "eq", "pair") or name in _RESTATED:
            continue
        if not isinstance(array, wp.array) or not array.size or not hasattr(scene.model, name):
            continue
        theirs = array.numpy()
        if theirs.dtype.kind == "f" or name in _DISCRETE:
            for variant, model in enumerate(scene.models):
                row = np.argmax(scene.row_model == variant)
                own = (
                    theirs[row % len(theirs)]
                    if getattr(field.type, "shape", (0,))[0] == "*"
                    else theirs
                )
                _compare(model, name, own[layout.solver.get(prefix, slice(None))])
    _compare_pairs(scene.model, solver, layout)


def _compare_pairs(model: mujoco.MjModel, solver: Any, layout: Layout) -> None:
    """Newton has rules of its own for which geoms may touch."""
    reference = mjw.put_model(model)
    ours = reference.nxn_geom_pair_filtered.numpy().reshape(-1, 2)
    theirs = solver.mjw_model.nxn_geom_pair_filtered.numpy().reshape(-1, 2)
    theirs = np.argsort(layout.solver["geom"])[theirs]
    # A distance sensor adds its pair to the list, marked as making no contact.
    sensed = reference.nxn_pairid_filtered.numpy().reshape(-1, 2)[:, 0] == -2
    for pair in set(map(frozenset, ours[~sensed].tolist())) ^ set(map(frozenset, theirs.tolist())):
        a, b = (model.geom(i).name or i for i in sorted(pair))
        raise UnsupportedError(
            f"Backend 'newton' disagrees with MuJoCo on whether geoms '{a}' and '{b}' collide."
            " Declare them as a contact pair, or exclude their bodies."
        )


def _compare(model: mujoco.MjModel, name: str, theirs: np.ndarray) -> None:
    ours = getattr(model, name)
    wrong = ~np.isclose(theirs.reshape(ours.shape), ours, rtol=1e-3, atol=1e-5)
    wrong = wrong.reshape(len(ours), -1).any(1)
    if name in _ONLY_WHERE:
        wrong &= getattr(model, _ONLY_WHERE[name]).astype(bool)
    elif name == "jnt_pos":  # It means nothing to a slide.
        wrong &= model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE.value
    if wrong.any():
        i, prefix = int(wrong.argmax()), name.split("_")[0]
        kind = _KINDS.get(prefix, prefix)
        element = getattr(model, kind)(int(model.dof_jntid[i]) if prefix == "dof" else i)
        raise UnsupportedError(
            f"Backend 'newton' does not support the '{name}' of {kind} '{element.name or i}': it"
            f" would simulate {theirs[i]} in place of {ours[i]}. Change the model, or use 'mjwarp'."
        )
