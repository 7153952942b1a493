"""What a reset refreshes, what it forgets, and what it leaves alone."""

from __future__ import annotations

import numpy as np

from unisim import UnsupportedError
from unisim_contracts import states
from unisim_contracts.checks import EXACT, expect_close, expect_refusal, expect_same
from unisim_contracts.clause import Finding, Status, clause
from unisim_contracts.clauses.dynamics import FIRST_ORDER
from unisim_contracts.operations import FAULTS, Session
from unisim_contracts.subject import Lacks, Subject


@clause
def fresh_after_reset(subject: Subject) -> None:
    """With no step, every view shows the new state of an environment that was reset or moved."""
    rig, rng = subject.entities, subject.rng("fresh after reset")
    rig.restart()
    for rows, new_episode in (([3], True), ([4, 0], False), ([1, 2], True)):
        expected = {key: values for key, values in rig.step().items() if key in ("qpos", "qvel")}
        far = states.airborne(rig, rng, spread=15)
        if new_episode:
            rig.reset.begin_episode(rows)
        now = rig.write(rows, **far)
        for key, values in expected.items():
            values[rows] = far[key][rows]
        what = f"Just after environments {rows} were {'reset' if new_episode else 'moved'}"
        rig.expect(what, now, expected)
        rig.expect_current(what)


@clause
def forces_after_reset(subject: Subject) -> Finding | None:
    """After a reset, forces are the new state's, or zero if so declared, and never stale."""
    rig, rows = subject.entities, [2, 0]
    if not rig.force_keys:
        raise Lacks("no field or sensor of forces is declared")
    rig.restart()
    rig.step(6)
    rig.reset.begin_episode(rows)
    now = rig.write(rows, **states.airborne(rig, subject.rng("forces after reset")))
    if not rig.backend.get_tensor_capabilities().forces_after_reset:
        for key in rig.force_keys:
            expect_close(f"'{key}' after a reset", now[key][rows], 0, EXACT)
        return Finding(Status.ADAPTED, "Forces and accelerations read zero until the first step.")
    for key, values in rig.oracle.predict(now, rig.force_keys).items():
        expect_close(f"'{key}' after a reset", now[key][rows], values[rows], FIRST_ORDER)
    return None


@clause
def selected_reset(subject: Subject) -> None:
    """`set_state_tensor` starts the given environments, in order, from the given state."""
    rig, rows = subject.entities, [4, 1, 2]
    state = states.airborne(rig, subject.rng("selected reset"))
    qpos, qvel = (rig.tensor(state[key][rows]) for key in ("qpos", "qvel"))
    if not rig.backend.get_tensor_capabilities().selected_reset:
        with expect_refusal("The undeclared set_state_tensor", UnsupportedError):
            rig.backend.set_state_tensor(rows, qpos, qvel)
        raise Lacks("selected_reset is not declared")
    expected = {key: values for key, values in rig.restart().items() if key in state}
    rig.backend.set_state_tensor(rows, qpos, qvel)
    for key, values in expected.items():
        values[rows] = state[key][rows]
    rig.expect("After set_state_tensor", rig.read(), expected)
    rig.expect_current("After set_state_tensor")


@clause
def reset_isolation(subject: Subject) -> None:
    """Resetting one environment changes no other, at once or after 50 substeps in contact."""
    rig, rng = subject.entities, subject.rng("reset isolation")
    ctrl, others, steps = states.controls(rig, rng), rig.rows[1:], 20
    resets = {0, *rng.choice(range(2, 8), 3, replace=False)}
    inputs = states.inputs(rig, rng)
    rig.restart(**inputs)
    twin = [rig.step(1, ctrl) for _ in range(steps)]
    rig.restart(**inputs)
    for i in range(steps):
        before = rig.step(1, ctrl)
        what = f"At step {i}, against a run in which environment 0 is never reset"
        expect_same(what, before, twin[i], others, subject.twin_tolerance)
        if i in resets:
            rig.reset.begin_episode([0])
            after = rig.write([0], **(states.airborne(rig, rng) if i % 2 else {}))
            expect_same("Just after environment 0 was reset", after, before, others)


@clause
def row_independence(subject: Subject) -> None:
    """Environments that share one origin move as they do with the others far away."""
    rig = subject.entities
    crowded = rig.default("qpos")
    for name in ("robot", "object"):
        # Overlapping but not coincident, so that a collision would have a direction.
        crowded[:, rig.info.entity(name).root_qpos.start] += 0.02 * np.array(rig.rows)
    rig.restart(qpos=crowded)
    together = rig.step(5)
    for row in (0, 3) if subject.quick else rig.rows:
        apart = crowded.copy()
        for name in ("robot", "object"):
            apart[:, rig.info.entity(name).root_qpos.start + 2] += 2 * (1 + np.array(rig.rows))
        apart[row] = crowded[row]
        rig.restart(qpos=apart)
        what = "At one origin, against the same environment alone"
        expect_same(what, together, rig.step(5), [row], subject.twin_tolerance)


@clause
def episode_independence(subject: Subject) -> None:
    """A new episode does not depend on the last: controls, wrenches and warm start are gone."""
    rig, rng = subject.entities, subject.rng("episode independence")
    runs = []
    for disturbed in (False, True):
        rig.restart(**(states.inputs(rig, rng) if disturbed else {}))
        rig.step(5 if disturbed else 1, states.controls(rig, rng) if disturbed else None)
        runs.append((rig.restart(), rig.step(5)))
    for when, calm, other in zip(("At the start of", "Five steps into"), *runs, strict=True):
        what = f"{when} two episodes with different pasts"
        expect_same(what, other, calm, tolerance=subject.twin_tolerance)


@clause
def rejected_transactions(subject: Subject) -> None:
    """Bad environments and values are refused, at once or by `check_health`, and change nothing."""
    session = Session(subject)
    session.apply({"op": "step", "substeps": 4, "seed": 0})
    for fault in FAULTS:
        for wait in (True, False):
            session.apply({"op": "reject", "fault": fault, "wait": wait})
    session.apply({"op": "step", "substeps": 4, "seed": 1})
    session.apply({"op": "isolate", "row": 1})


CLAUSES = (
    fresh_after_reset,
    forces_after_reset,
    selected_reset,
    reset_isolation,
    row_independence,
    episode_independence,
    rejected_transactions,
)
