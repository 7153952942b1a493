"""Tendons, and the model fields that most engines fix when they load."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from unisim import STRUCTURE_FIELDS, TENDON_FIELDS, UnsupportedError
from unisim_contracts import models, states
from unisim_contracts.checks import Tolerance, expect, expect_close, expect_refusal
from unisim_contracts.clause import Clause, clause
from unisim_contracts.clauses.contacts import SINKING
from unisim_contracts.clauses.dynamics import FIRST_ORDER
from unisim_contracts.clauses.randomization import CHANGED, expect_effect, flying_start, plain_run
from unisim_contracts.rig import Rig
from unisim_contracts.rotations import unit
from unisim_contracts.subject import Lacks, Subject

_TURN = unit([0.8, 0.3, -0.4, 0.2])
_LINKS = ("robot/upper_arm", "robot/shin")

_IN_FLIGHT: dict[str, tuple[str, tuple[str, ...], ArrayLike]] = {
    "body_local_pos": ("body", _LINKS, (0.2, -0.1, 0.15)),
    "body_local_quat": ("body", _LINKS, _TURN),
    "body_iquat": ("body", ("robot/trunk", *_LINKS), _TURN),
    "qpos0": ("qpos", ("robot/shoulder", "robot/elbow"), (0.8, -0.6)),
    "jnt_stiffness": ("joint", ("robot/shoulder", "robot/hip"), (3.0, 6.0)),
    "pair_friction": ("pair", ("robot/rub",), (0.02, 0.02, 0.005, 1e-4, 1e-4)),
    "tendon_armature": ("tendon", ("robot/belt",), 0.2),
    "tendon_damping": ("tendon", ("robot/belt", "robot/cable"), (0.8, 20.0)),
    "tendon_frictionloss": ("tendon", ("robot/belt",), 1.5),
    "tendon_stiffness": ("tendon", ("robot/belt", "robot/cable"), (4.0, 60.0)),
}
"""The kind and the names of the elements to change, and their values."""

_HALF_HEIGHT = models.OBJECT_SIZES[0][2]
_AT_REST: dict[str, tuple[str, str, ArrayLike, float]] = {
    "body_local_pos": ("body", "table/table", (1.2, 0, 0.6), 0.9 + _HALF_HEIGHT),
    "geom_local_pos": ("geom", "table/top", (0, 0, 0.9), 1.05 + _HALF_HEIGHT),
    "geom_local_quat": ("geom", "table/top", unit([1, 1, 0, 0]), 0.45 + _HALF_HEIGHT),
    "geom_size": ("geom", "object/box", (0.3, 0.25, 0.6), models.TABLE_HEIGHT + 0.6),
}
"""A change that is large enough to outgrow stale bounds, and where the object then rests."""

_ON_FRAMES: dict[str, ArrayLike] = {"site_local_pos": (0.1, -0.2, 0.05), "site_local_quat": _TURN}


def _stage(rig: Rig, field: str, kind: str, names: tuple[str, ...], values: ArrayLike) -> None:
    columns = [rig.info.index(kind.replace("qpos", "joint"), name) for name in names]
    if kind == "qpos":
        columns = [rig.info.joints[joint].qpos_adr for joint in columns]
    rig.reset.stage(field, CHANGED, rig.tensor(values), columns)


def _changes_flight(subject: Subject, rig: Rig, field: str) -> None:
    plain = plain_run(subject, rig)
    state = flying_start(subject, rig)
    rig.restart(**state)
    rig.reset.begin_episode(CHANGED)
    _stage(rig, field, *_IN_FLIGHT[field])
    start = rig.write(CHANGED, **state)
    rig.expect_current(f"After a change of '{field}'")
    expect_effect(subject, rig, f"With '{field}' changed", start, plain)


def _changes_rest(subject: Subject, rig: Rig, field: str) -> None:
    kind, name, values, height = _AT_REST[field]
    qpos, column = rig.default("qpos"), rig.info.entity("object").root_qpos.start + 2
    qpos[CHANGED, column] = height
    rig.restart()
    rig.reset.begin_episode(CHANGED)
    _stage(rig, field, kind, (name,), values)
    rig.write(CHANGED, qpos=qpos + 0.005 * (np.arange(rig.info.nq) == column))
    rig.expect_current(f"After a change of '{field}'")
    rest = rig.step(15)["qpos"][:, column]
    expect_close(f"With '{field}' changed, the resting height", rest, qpos[:, column], SINKING)


def _changes_frames(subject: Subject, rig: Rig, field: str) -> None:
    before = rig.restart(**flying_start(subject, rig))
    _stage(rig, field, "site", ("robot/imu", "object/imu"), _ON_FRAMES[field])
    key = field.replace("_local", "")
    expect((rig.write(CHANGED)[key] != before[key]).any(), f"'{field}' moved no site")
    rig.expect_current(f"After a change of '{field}'")


def _changes_limits(subject: Subject, rig: Rig, field: str) -> None:
    shoulder = rig.info.joints[rig.info.index("joint", "robot/shoulder")].qpos_adr
    rig.restart(**flying_start(subject, rig))
    _stage(rig, field, "joint", ("robot/shoulder",), (0.45, 2.0))
    rig.write(CHANGED)
    # Its servo pulls it from 0.5 towards 0.1.
    lowest = rig.trace(10)["qpos"][..., shoulder].min(0)
    expect_close("The angle at the new limit", lowest[CHANGED], 0.45, Tolerance(0.03))
    expect(np.delete(lowest, CHANGED).max() < 0.35, "The new limit holds in other environments")


_CHECKS: dict[Callable[[Subject, Rig, str], None], tuple[str, ...]] = {
    _changes_flight: tuple(_IN_FLIGHT),
    _changes_rest: tuple(_AT_REST),
    _changes_frames: tuple(_ON_FRAMES),
    _changes_limits: ("jnt_range",),
}


def _field_clause(field: str) -> Clause:
    def check(subject: Subject) -> None:
        subject.require_field(field)
        if field not in subject.detailed.fields:
            raise Lacks(f"'{field}' may not change after the first step")
        for expect_change, fields in _CHECKS.items():
            if field in fields:
                expect_change(subject, subject.detailed, field)

    summary = f"An environment with its own `{field}` behaves like a model compiled with it."
    return Clause(f"randomize-{field.replace('_', '-')}", summary, check)


@clause
def tendons(subject: Subject) -> None:
    """Tendons have plain MuJoCo's lengths and velocities, and a servo pulls on one as there."""
    for field in TENDON_FIELDS:
        if field not in subject.declared.get_scene_capabilities().fields:
            with expect_refusal(f"The undeclared '{field}'", UnsupportedError, field):
                subject.declared.get_view(field)
            raise Lacks(f"'{field}' is not declared")
    rig, ends = subject.detailed, []
    state = states.airborne(rig, subject.rng("tendons"))
    for target in (-0.5, 0.8):
        ctrl = rig.default("ctrl")
        ctrl[:, rig.info.index("actuator", "robot/belt")] = target
        start = rig.restart(ctrl=ctrl, **state)
        rig.expect_current("After a reset", TENDON_FIELDS)
        actual = rig.step(3)["tendon_length"]
        rig.expect_current("After a step", TENDON_FIELDS)
        predicted = rig.oracle.predict(start, ["tendon_length"], 3 * rig.substeps)
        ends.append(np.stack([actual, predicted["tendon_length"]]))
    effect, expected = ends[1] - ends[0]
    expect_close("The effect of the servo's target", effect, expected, FIRST_ORDER)


CLAUSES = (tendons, *map(_field_clause, STRUCTURE_FIELDS))
