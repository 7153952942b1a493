"""Divergence, overflow, checkpoints and repeatability."""

from __future__ import annotations

import io
from collections.abc import Callable

import numpy as np
import torch

from unisim import CapacityError
from unisim_contracts import models, scenes, states
from unisim_contracts.checks import EXACT, Values, Violation, expect, expect_close, expect_same
from unisim_contracts.clause import Finding, Status, clause
from unisim_contracts.clauses.contacts import SINKING
from unisim_contracts.rig import Rig
from unisim_contracts.subject import REORDERED_SUMS, Subject

_SICK = 2


def _nan_control(rig: Rig) -> np.ndarray:
    ctrl = rig.default("ctrl")
    ctrl[_SICK, 1] = np.nan
    return ctrl


def _overflowing_speed(rig: Rig) -> np.ndarray:
    # Finite, so a commit takes it. Its square is not in float32, so the engine meets the NaN.
    rig.write([_SICK], qvel=np.full_like(rig.default("qvel"), 1e25))
    return rig.default("ctrl")


_POISONS: dict[str, Callable[[Rig], np.ndarray]] = {
    "a NaN control": _nan_control,
    "an overflowing speed": _overflowing_speed,
}
"""Each ruins one environment, and gives the controls to step with."""


@clause
def divergence_containment(subject: Subject) -> None:
    """An environment that diverges is named and stays finite, and the others do not notice."""
    rig = subject.entities
    others = [row for row in rig.rows if row != _SICK]
    rig.restart()
    twin = [rig.step() for _ in range(5)]
    for name, poison in _POISONS.items():
        rig.restart()
        rig.step()
        ctrl = poison(rig)
        for expected in twin[1:]:
            try:
                now = rig.step(1, ctrl)
                rig.backend.check_health()
            except Exception as error:
                raise Violation(
                    f"After {name} in one environment, the whole batch raised: {error!r}"
                ) from error
            flags = np.equal(rig.rows, _SICK)
            expect_close(f"The diverged environments after {name}", now["diverged"], flags, EXACT)
            rig.expect_stable()
            expect_same(
                f"After {name} in environment {_SICK}",
                now,
                expected,
                others,
                subject.twin_tolerance,
            )
            ctrl = rig.default("ctrl")


@clause
def divergence_recovery(subject: Subject) -> None:
    """After a reset, an environment that blew up equals one that never did."""
    rig, steps = subject.entities, 5 if subject.quick else 25
    twin = rig.restart(), rig.step(steps)
    for name, poison in _POISONS.items():
        rig.restart()
        rig.step(2, poison(rig))
        rig.reset.begin_episode([_SICK])
        run = rig.write(None), rig.step(steps, rig.default("ctrl"))
        for when, actual, expected in zip(("Just", "Some steps"), run, twin, strict=True):
            what = f"{when} after the reset that followed {name}"
            expect_same(what, actual, expected, [_SICK], subject.twin_tolerance)


@clause
def contact_overflow(subject: Subject) -> Finding | None:
    """Too many contacts raise an error that names the setting, and are never dropped unseen."""
    rig = Rig(subject.create(scenes.overflow_scene()))
    rig.backend.materialize()
    try:
        heights = rig.step(10)["qpos"][:, 2::7]
        rig.backend.check_health()
    except CapacityError as error:
        expect("nconmax" in str(error), f"The error must name 'nconmax', but says: {error}")
        return None
    what = "No CapacityError was raised, so every ball must be on the ground. Their heights"
    expect_close(what, heights, models.BALL_RADIUS, SINKING)
    return Finding(Status.ADAPTED, "Room for contacts grows beyond nconmax, and none is dropped.")


@clause
def checkpoints(subject: Subject) -> Finding | None:
    """A saved `state_dict` resumes the same views and future, here or in another backend."""
    rig, rng = subject.entities, subject.rng("checkpoints")
    rig.restart()
    rig.reset.begin_episode([0, 4])
    for field in rig.fields:
        states.stage_change(rig, field, [0, 4])
    rig.write([0, 4], **states.inputs(rig, rng))
    saved = rig.step(6, states.controls(rig, rng))
    state = rig.backend.state_dict()
    future = rig.step(4)
    # Saved only now, so that a state that shares memory with the engine shows.
    file = io.BytesIO()
    torch.save(state, file)
    exact, tolerance = rig.backend.get_tensor_capabilities().exact_checkpoints, REORDERED_SUMS
    if exact:
        tolerance = subject.twin_tolerance
    else:  # Forces at hard contacts are differences of velocity over one substep.
        future = {key: values for key, values in future.items() if key not in rig.force_keys}

    def resume(where: str, target: Rig) -> Values:
        target.restart(**states.airborne(target, rng))
        target.step()
        target.backend.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
        what = f"After a restore into {where} backend"
        expect_same(what, target.read(), saved)
        resumed = target.step(4)
        expect_same(f"{what}, and four steps", resumed, future, tolerance=tolerance)
        return resumed

    first = resume("the same", rig)
    resume("another", subject.second_entities)
    if exact:
        return None
    # The model fields of the other two environments were written, which may be inexact.
    what = "Four steps after two restores of one state"
    expect_same(what, resume("the same", rig), first, [1, 2, 3], subject.twin_tolerance)
    return Finding(Status.ADAPTED, "A restored run repeats, but is only close to the unbroken one.")


@clause
def repeatability(subject: Subject) -> Finding | None:
    """Two new backends give the same run bit for bit. If only nearly, that is reported."""
    expect_same("Two new backends", *subject.first_runs, tolerance=REORDERED_SUMS)
    if subject.repeats:
        return None
    return Finding(
        Status.ADAPTED, "Runs differ in their last digits, so twin runs had a tolerance."
    )


CLAUSES = (
    divergence_containment,
    divergence_recovery,
    contact_overflow,
    checkpoints,
    repeatability,
)
