"""The parts of a MuJoCo model that are not carried over to PhysX."""

from __future__ import annotations

from collections.abc import Iterator

import mujoco
import numpy as np

from unisim.backend.families.physx.collisions import ground_geom, jointed
from unisim.backend.toolkit import (
    FeatureUse,
    collision_pairs,
    free_joint_fields,
    is_driven_twice,
    twisting_friction,
)
from unisim.scene.compose import ComposedScene

_Geom, _Joint = mujoco.mjtGeom, mujoco.mjtJoint


def lacking_features(scene: ComposedScene, m: mujoco.MjModel) -> Iterator[FeatureUse]:
    """What one of the scene's models uses, beyond the list that `refuse_features` has."""
    touches, ground = collision_pairs(m), ground_geom(scene)
    shapes = touches.any(1) & (np.arange(m.ngeom) != ground)
    endless = np.isin(m.geom_type, (_Geom.mjGEOM_PLANE.value, _Geom.mjGEOM_HFIELD.value))
    yield "geom", "a plane or height field other than the terrain", shapes & endless
    yield "geom", "a geom of the world body", shapes & (m.geom_bodyid == 0)
    kind, feature, twists = twisting_friction(m)
    yield kind, feature, twists & shapes
    yield "geom", "contact across a joint that has no <exclude>", touches & jointed(m)
    yield "geom", "variants that collide differently", touches != collision_pairs(scene.model)
    rules = [np.c_[model.geom_priority, model.geom_condim] for model in (m, scene.model)]
    yield "geom", "variants of unlike priority or condim", rules[0] != rules[1]
    if ground is not None:
        moving = shapes & (m.body_treeid[m.geom_bodyid] >= 0)
        yield "geom", "a geom that collides, but not with the terrain", moving & ~touches[ground]

    yield "body", "several joints on one body", m.body_jntnum > 1
    yield from free_joint_fields(m)
    reach = np.abs(m.jnt_range - m.qpos0[m.jnt_qposadr, None]).max(1) * m.jnt_limited
    hinge = m.jnt_type == _Joint.mjJNT_HINGE.value
    yield "joint", "a limit beyond a whole turn", hinge & (reach > 2 * np.pi)
    yield "joint", "several actuators on one joint", is_driven_twice(m)
    yield "equality", "equality constraints", np.ones(m.neq)
