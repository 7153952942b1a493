"""Refuses the parts of a MuJoCo model that another engine would drop without a word."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import mujoco
import numpy as np
from torch import Tensor

from unisim.backend.runtime.reader import BackendReader
from unisim.errors import UnsupportedError

FeatureUse: TypeAlias = tuple[str, str, Any]
"""A kind of element, a feature, and an array that is nonzero for the elements that use it."""

_DOF_FIELDS = ("dof_armature", "dof_damping", "dof_frictionloss")
_EQUALITIES = [mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD, mujoco.mjtEq.mjEQ_JOINT]


def refuse_features(
    backend: BackendReader,
    lacks: Callable[[mujoco.MjModel], Iterable[FeatureUse]] = lambda model: (),
) -> None:
    """Raises if the scene uses what few engines have, or what this one `lacks`."""
    found: dict[str, None] = {}
    for model in backend.scene.models:
        counts = (model.ntendon, model.npair, model.nflex, model.nplugin)
        wholes = ("tendons", "explicit contact pairs", "flexes", "plugins")
        found |= {kind: None for kind, n in zip(wholes, counts, strict=True) if n}
        for kind, feature, used in (*_uses(model), *lacks(model)):
            for index in np.nonzero(used)[0][:1]:
                name = getattr(model, kind)(index).name or str(index)
                found[f"{feature} ({kind} '{name}'{_source(backend, name)})"] = None
    if found:
        raise UnsupportedError(
            f"Backend '{backend.name}' cannot simulate {'; '.join(found)}. Remove that from the"
            " model, or use another backend."
        )


def refuse_on_free_joints(
    backend: BackendReader, writes: Mapping[str, Tensor], fields: Collection[str] = _DOF_FIELDS
) -> None:
    """Raises if a transaction gives a free joint one of `fields`."""
    for field in writes.keys() & fields:
        for name, entity in backend.info.entities.items():
            if writes[field][:, entity.root_qvel].any():
                raise backend.unsupported(f"'{field}' on the free joint of '{name}'")


def twisting_friction(m: mujoco.MjModel) -> FeatureUse:
    collides = (m.geom_contype | m.geom_conaffinity) != 0
    return "geom", "torsional or rolling friction, a condim over 3", collides & (m.geom_condim > 3)


def free_joint_fields(
    m: mujoco.MjModel, fields: Collection[str] = _DOF_FIELDS
) -> Iterator[FeatureUse]:
    free = m.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value
    for field in fields:
        used = np.bincount(m.dof_jntid, getattr(m, field) != 0, m.njnt) > 0
        yield "joint", f"{field.removeprefix('dof_')} on a free joint", free & used


def is_driven_twice(m: mujoco.MjModel) -> np.ndarray:
    """A mask of the joints that have several actuators."""
    on_joint = m.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value
    return np.bincount(m.actuator_trnid[on_joint, 0], minlength=m.njnt) > 1


def shared_force_ranges(m: mujoco.MjModel) -> FeatureUse:
    shared = is_driven_twice(m) & (m.jnt_actfrclimited != 0)
    return "joint", "one actuatorfrcrange for several actuators", shared


def nonlinear_couplings(m: mujoco.MjModel) -> FeatureUse:
    couples = m.eq_type == mujoco.mjtEq.mjEQ_JOINT.value
    return "equality", "a nonlinear coupling", couples & m.eq_data[:, 2:5].any(1)


def _source(backend: BackendReader, name: str) -> str:
    """Names the file that an element came from, if it came from one."""
    for entity in backend.scene.spec.entities:
        if name.startswith(f"{entity.name}/") and entity.origin:
            return f" of '{entity.origin}'"
    return ""


def _uses(m: mujoco.MjModel) -> Iterator[FeatureUse]:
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
