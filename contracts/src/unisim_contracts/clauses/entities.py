"""Scenes of several entities: requests, variants and kinematic bodies."""

from __future__ import annotations

import numpy as np

from unisim import EntityState, InvalidRequestError, SceneResetRequest, UnsupportedError
from unisim_contracts import models, scenes
from unisim_contracts.checks import ROUNDING, expect_close, expect_refusal, expect_same
from unisim_contracts.clause import clause
from unisim_contracts.clauses.contacts import BALANCE, SINKING
from unisim_contracts.operations import ENTITY_PARTS, Session
from unisim_contracts.rig import Rig, to_array
from unisim_contracts.subject import Lacks, Subject


@clause
def entity_requests(subject: Subject) -> None:
    """A request writes only the parts, entities and environments that it names."""
    session = Session(subject)
    rows = {"rows": [3, 0], "mask": False}
    for entity, parts in ENTITY_PARTS.items():
        for seed, part in enumerate(parts):
            session.apply({"op": "step", "substeps": 1, "seed": seed})
            request = {"entity": entity, "parts": [part], "restore": seed % 2 == 0, "seed": seed}
            session.apply({"op": "request", **rows, **request})
    rig = session.rig
    for entity, state in (
        ("table", EntityState(root_pose=rig.tensor([0, 0, 0, 1, 0, 0, 0]))),
        ("mirror", EntityState(root_velocity=rig.tensor(np.zeros(6)))),
        ("robot", EntityState(joint_pos=rig.tensor(np.zeros(2)))),
    ):
        with expect_refusal(f"An impossible state of '{entity}'", InvalidRequestError, entity):
            rig.backend.reset_scene(SceneResetRequest(rows=[0], entities={entity: state}))


@clause
def variants(subject: Subject) -> None:
    """Each environment has the size, mass and default state of the variant that it was assigned."""
    if not subject.declared.get_scene_capabilities().variants:
        with expect_refusal("A scene with undeclared variants", UnsupportedError, "variants"):
            subject.create(scenes.entity_scene())
        raise Lacks("variants are not declared")
    rig, assigned = subject.entities, list(scenes.VARIANT_ASSIGNMENT)
    height = models.TABLE_HEIGHT + np.array(models.OBJECT_SIZES)[assigned, 2]
    default = rig.backend.get_entity_default_state("object").root_pose
    assert default is not None
    expect_close("The object's default height", to_array(default)[:, 2], height, SINKING)
    rig.restart()
    now = rig.step(12)
    expect_close("The object's resting height", now["world:object"][:, 0, 2], height, SINKING)
    if "sensor:object_contact" in now:
        weight = np.array(models.OBJECT_MASSES)[assigned] * scenes.GRAVITY
        expect_close("The object's weight", -now["sensor:object_contact"][:, 3], weight, BALANCE)


def _require_mocap(rig: Rig) -> None:
    if not rig.backend.get_tensor_capabilities().packed_reset_mocap:
        with expect_refusal("An undeclared write of a mocap pose", UnsupportedError, "mocap"):
            rig.write(None, mocap_pos=rig.default("mocap_pos"))
        raise Lacks("packed_reset_mocap is not declared")


@clause
def kinematic_entities(subject: Subject) -> None:
    """A kinematic entity stays where each environment puts it, and carries what lands on it."""
    rig, rows = subject.physics, [1, 4]
    _require_mocap(rig)
    z, lift = rig.info.entity("stool").root_qpos.start + 2, 0.4
    qpos, tray = rig.default("qpos"), rig.default("mocap_pos")
    qpos[:, z] += lift
    tray[rows] = 0, 0, lift - models.TRAY_HALF_HEIGHT
    rig.restart(qpos=qpos)
    rig.write(rows, mocap_pos=tray)
    height = rig.step(8)["qpos"][:, z]
    expect_close("A stool on the tray", height[rows], qpos[rows, z], SINKING)
    fallen = np.delete(qpos[:, z] - height, rows)
    expect_close("The fall in the other environments", np.minimum(fallen, 0.1), 0.1, ROUNDING)


@clause
def collision_free_entities(subject: Subject) -> None:
    """An entity without collisions follows its pose, and disturbs nothing that it overlaps."""
    rig = subject.entities
    _require_mocap(rig)
    rig.restart()
    twin = rig.step(3)
    inside = rig.default("qpos")[:, None, rig.info.entity("object").root_qpos][..., :3] + 0.01
    turned = np.broadcast_to([0.5, -0.1, 0.7, 0.5], (len(inside), 1, 4))
    rig.restart(mocap_pos=inside, mocap_quat=turned)
    now = rig.step(3)
    rig.expect("The mirror's pose", now, {"mocap_pos": inside, "mocap_quat": turned})
    rig.expect_current("With the mirror moved")
    motion = {key: twin[key] for key in ("qpos", "qvel")}
    expect_same("With the mirror inside the object", now, motion, tolerance=subject.twin_tolerance)


CLAUSES = (entity_requests, variants, kinematic_entities, collision_free_entities)
