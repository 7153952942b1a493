"""The parts of a MuJoCo model that Genesis has no counterpart for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

_EQUALITIES = [mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD, mujoco.mjtEq.mjEQ_JOINT]


def lacking_features(model: mujoco.MjModel) -> Iterator[str]:
    """Names each thing in `model` that would be dropped, as in "margin or gap (geom 'foot')"."""
    for kind, count in (
        ("tendons", model.ntendon),
        ("explicit contact pairs", model.npair),
        ("flexes", model.nflex),
        ("plugins", model.nplugin),
    ):
        if count:
            yield kind
    for kind, feature, used in _uses(model):
        found = np.nonzero(used)[0]
        if len(found):
            yield f"{feature} ({kind} '{getattr(model, kind)(found[0]).name or found[0]}')"


def _uses(m: mujoco.MjModel) -> Iterator[tuple[str, str, Any]]:
    collides = (m.geom_contype | m.geom_conaffinity) != 0
    fields = collides & (m.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD.value)
    yield "geom", "a second height field", fields.cumsum() > 1
    yield "geom", "a distance field", m.geom_type == mujoco.mjtGeom.mjGEOM_SDF.value
    yield "geom", "margin or gap", collides & ((m.geom_margin != 0) | (m.geom_gap != 0))
    yield "geom", "adhesion", m.geom_adhesion
    yield "geom", "surface velocity", m.geom_surfacevel
    yield "geom", "a negative solref", collides & (m.geom_solref[:, 0] <= 0)

    free, dof = m.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value, m.jnt_dofadr
    yield "joint", "margin", m.jnt_margin
    yield "joint", "a negative solreflimit", m.jnt_solref[:, 0] <= 0
    yield "joint", "a spring on a free joint", free & (m.jnt_stiffness != 0)
    yield "joint", "nonlinear stiffness", m.jnt_stiffnesspoly
    yield "joint", "nonlinear damping", m.dof_dampingpoly[dof]
    yield "joint", "a yielding spring", m.jnt_plasticadr >= 0
    yield "joint", "actuatorgravcomp", m.jnt_actgravcomp
    # Genesis has one set of solver parameters for a joint's limit and its friction.
    differ = np.c_[m.jnt_solref, m.jnt_solimp] != np.c_[m.dof_solref, m.dof_solimp][dof]
    both = (m.jnt_limited != 0) & (m.dof_frictionloss[dof] > 0)
    yield "joint", "different solref or solimp for limit and friction", both & differ.any(1)

    on_joint = m.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value
    on_joint &= np.isin(m.actuator_trnid[:, 0], np.flatnonzero(~free))
    yield "actuator", "a transmission other than a hinge or slide", ~on_joint
    yield "actuator", "activation dynamics", m.actuator_dyntype
    yield "actuator", "a gain that is not fixed", m.actuator_gaintype
    affine = m.actuator_biastype <= mujoco.mjtBias.mjBIAS_AFFINE.value
    yield "actuator", "a bias that is not affine", ~affine
    yield "actuator", "delay", m.actuator_delay
    own = np.c_[m.actuator_armature, m.actuator_damping, m.actuator_dampingpoly]
    yield "actuator", "armature or damping that is not set on the joint", own

    yield "sensor", "delay or interval", np.c_[m.sensor_delay, m.sensor_interval]
    contact = m.sensor_type == mujoco.mjtSensor.mjSENS_CONTACT.value
    zoned = m.sensor_objtype == mujoco.mjtObj.mjOBJ_SITE.value
    yield "sensor", "contacts that are matched by a site", contact & zoned

    known = np.isin(m.eq_type, [kind.value for kind in _EQUALITIES])
    yield "equality", "a kind other than connect, weld or joint", ~known
    yield "equality", "an inactive constraint", m.eq_active0 == 0
    yield "equality", "a negative solref", m.eq_solref[:, 0] <= 0
