"""Model fields that differ between environments, pushes and wrenches."""

from __future__ import annotations

import numpy as np

from unisim import MODEL_FIELDS, When
from unisim_contracts import models, scenes, states
from unisim_contracts.checks import EXACT, Tolerance, Values, expect, expect_close, expect_same
from unisim_contracts.clause import Clause, Finding, clause
from unisim_contracts.clauses.contacts import BALANCE
from unisim_contracts.clauses.dynamics import FIRST_ORDER
from unisim_contracts.rig import Rig
from unisim_contracts.subject import Lacks, Subject

CHANGED, _STEPS = [3, 2], 4
"""One environment of each variant is changed, and the others must not notice."""

_EFFECT = Tolerance(0, 2 * FIRST_ORDER.relative)
"""Of the difference between two runs, each of which has the first-order error."""


def flying_start(subject: Subject, rig: Rig) -> Values:
    """The robot in flight with every servo well off its target, and the object about to slide."""
    state = states.same_in_all_rows(states.airborne(rig, subject.rng("randomization")))
    robot, box = rig.info.entity("robot"), rig.info.entity("object")
    state["qpos"][:, robot.joint_qpos] = 0.5, -0.7, 0.1, -0.02, 0.3
    state["qvel"][:, robot.joint_qvel] = -1.5, 2.0, 1.8, -0.2, 2.5
    state["qpos"][:, box.root_qpos] = rig.default("qpos")[:, box.root_qpos]
    state["qvel"][:, box.root_qvel] = 0.5, 0, 0, 0, 0, 0
    return state


def expect_effect(
    subject: Subject,
    rig: Rig,
    what: str,
    start: Values,
    plain: tuple[Values, Values],
    on_sliding: bool = False,
) -> None:
    """Steps on from `start`. `plain` is the start and the end of a run without the change.

    The effect is sought in the robot's flight, or with `on_sliding` in the object's slide.
    """
    end = rig.step(_STEPS)
    others = [row for row in rig.rows if row not in CHANGED]
    expect_same(f"{what}, in other environments", end, plain[1], others, subject.twin_tolerance)
    with_it, without = (
        rig.oracle.predict(views, ["qvel"], _STEPS * rig.substeps)["qvel"]
        for views in (start, plain[0])
    )
    actual, expected = (end["qvel"] - plain[1]["qvel"])[CHANGED], (with_it - without)[CHANGED]
    robot, box = rig.info.entity("robot"), rig.info.entity("object")
    columns, tolerance = slice(robot.root_qvel.start, robot.joint_qvel.stop), _EFFECT
    if on_sliding:
        # A friction pyramid may give only 0.71 of the coefficient.
        columns, tolerance = slice(box.root_qvel.start, box.root_qvel.start + 1), Tolerance(0, 0.35)
    expect(expected[:, columns].any(), f"{what}, the views do not show what was written")
    expect_close(
        f"{what}, the effect on 'qvel'", actual[:, columns], expected[:, columns], tolerance
    )


def plain_run(subject: Subject, rig: Rig) -> tuple[Values, Values]:
    return rig.restart(**flying_start(subject, rig)), rig.step(_STEPS)


def _field_clause(field: str) -> Clause:
    def check(subject: Subject) -> Finding | None:
        subject.require_field(field)
        allowed = subject.declared.get_dr_capabilities().fields[field]
        times: list[When] = [when for when in ("reset", "interval") if when in allowed]
        plain = plain_run(subject, subject.entities)
        for when in times or ["init"]:
            rig = subject.new_entities() if when == "init" else subject.entities
            state = flying_start(subject, rig)
            rig.restart(**state)
            if when == "reset":
                rig.reset.begin_episode(CHANGED)
            states.stage_change(rig, field, CHANGED)
            start = rig.write(CHANGED, **(state if when == "reset" else {}))
            rig.expect_current(f"After a change of '{field}' at {when}")
            what = f"With '{field}' changed at {when}"
            expect_effect(subject, rig, what, start, plain, on_sliding=field == "geom_friction")
        return None if len(allowed) == 3 else Finding(note=f"At {' and '.join(sorted(allowed))}.")

    summary = f"An environment with its own `{field}` moves like a model compiled with it."
    return Clause(f"randomize-{field.replace('_', '-')}", summary, check)


def _resettable(subject: Subject) -> Rig:
    if not subject.entities.fields:
        raise Lacks("no model field may change after the first step")
    return subject.entities


@clause
def randomization_baseline(subject: Subject) -> None:
    """Scaling every field by one, or adding zero, leaves the motion as compiled."""
    rig = _resettable(subject)
    # The first run of a new backend is the only one that no write can have touched.
    untouched = {key: subject.first_runs[0][key] for key in ("qpos", "qvel")}
    for operation, amount in (("scale", 1.0), ("add", 0.0)):
        rig.restart()
        rig.reset.begin_episode(None)
        for field in rig.fields:
            rig.reset.randomize(field, None, amount, operation, states.columns_of(rig, field))  # type: ignore[arg-type]
        rig.reset.commit()
        # Constants that are derived again, in float32, differ in their last digits.
        rig.expect(
            f"After '{operation}' by {amount}", rig.step(10), untouched, Tolerance(1e-3, 1e-3)
        )


@clause
def randomization_never_compounds(subject: Subject) -> None:
    """The same draw on many resets equals that draw once, and it outlives plain resets."""
    rig, runs = _resettable(subject), []
    state = flying_start(subject, rig)
    for resets in (1, 3 if subject.quick else 100):
        rig.restart()
        for _ in range(resets):
            rig.reset.begin_episode(CHANGED)
            for field in rig.fields:
                states.stage_change(rig, field, CHANGED)
            rig.reset.commit()
        if resets > 1:
            rig.reset.begin_episode(None)
        rig.write(None, **state)
        runs.append(rig.step(_STEPS))
    what = "After many resets with one draw, against one reset"
    expect_same(what, runs[1], runs[0], tolerance=subject.twin_tolerance)


@clause
def randomized_mass_at_rest(subject: Subject) -> None:
    """A body whose mass is tripled at a reset sinks and presses like one compiled that heavy."""
    for field in ("body_mass", "body_inertia"):
        subject.require_field(field)
    rig = subject.physics
    if len(rig.fields) < 2:
        raise Lacks("mass and inertia may not change after the first step")
    rig.restart()
    rig.reset.begin_episode(CHANGED)
    for field in rig.fields:
        rig.reset.randomize(field, CHANGED, 3.0, "scale", [rig.body("stool/stool")])
    rig.reset.commit()
    now = rig.step(15)
    depth, compiled = (
        models.STOOL_HEIGHT - now["qpos"][CHANGED, rig.info.entity(name).root_qpos.start + 2]
        for name in ("stool", "heavy_stool")
    )
    # Both are in the same engine. Stale contact constants would change the depth by half or more.
    expect_close("The resting depth", depth, compiled, Tolerance(5e-6, 0.05))
    if "sensor:stool_on_ground" in now:
        weight = np.full(len(rig.rows), models.STOOL_MASS * scenes.GRAVITY)
        weight[CHANGED] *= 3
        expect_close("The weight", -now["sensor:stool_on_ground"][:, 2], weight, BALANCE)


@clause
def pushes(subject: Subject) -> None:
    """A velocity written in mid-episode takes effect, and leaves pose and controls as they were."""
    subject.require_field("push")
    rig, plain = subject.entities, plain_run(subject, subject.entities)
    before = rig.restart(**flying_start(subject, rig))
    expected = {key: before[key] for key in ("qpos", "qvel", "ctrl", "body_pos")}
    expected["qvel"][CHANGED, rig.info.entity("robot").root_qvel] = 0.5, -1, 0.3, 1, 2, -1.5
    start = rig.write(CHANGED, qvel=expected["qvel"])
    rig.expect("After a push", start, expected)
    expect_effect(subject, rig, "With a push", start, plain)


@clause
def external_wrenches(subject: Subject) -> None:
    """A wrench acts in the world frame at a body's centre of mass, and holds through a teleport."""
    subject.require_field("body_wrench")
    rig, plain = subject.entities, plain_run(subject, subject.entities)
    state = flying_start(subject, rig)
    for body, applied in (
        ("robot/trunk", [30, -20, 25, 0, 0, 0]),
        ("robot/forearm", [2, 1, -3, 0.4, -0.6, 0.5]),
    ):
        wrench = rig.default("body_wrench")
        wrench[CHANGED, rig.body(body)] = applied
        rig.restart(**state)
        rig.write(CHANGED, body_wrench=wrench)
        start = rig.write(CHANGED, **state)
        expect_close("The published wrench", start["body_wrench"], states.rounded(wrench), EXACT)
        expect_effect(subject, rig, f"With a wrench on '{body}'", start, plain)


CLAUSES = (
    *map(_field_clause, MODEL_FIELDS),
    randomization_baseline,
    randomization_never_compounds,
    randomized_mass_at_rest,
    pushes,
    external_wrenches,
)
