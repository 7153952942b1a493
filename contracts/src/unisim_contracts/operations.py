"""Operations as plain data, and a session that applies them and checks the contract after each.

An operation is a JSON object: `op` is a key of `OPERATIONS`, and the rest are its arguments.
Its values come from `seed`, sampled for every environment, so that they do not depend on the
environments chosen.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from unisim import (
    INPUT_FIELDS,
    MODEL_FIELDS,
    EntityState,
    InvalidRequestError,
    Rows,
    SceneResetRequest,
    UnsupportedError,
)
from unisim_contracts import states
from unisim_contracts.checks import EXACT, expect_close, expect_refusal, expect_same
from unisim_contracts.rotations import matrix
from unisim_contracts.subject import REORDERED_SUMS, Subject

Operation: TypeAlias = dict[str, Any]

WRITES = ("root_pose", "joint_pos", "velocity", "ctrl", "body_wrench", "mocap")
"""What a `commit` may stage. The first two are different columns of one field."""

ENTITY_PARTS = {
    "robot": ("root_pose", "root_velocity", "joint_pos", "joint_vel"),
    "object": ("root_pose", "root_velocity"),
    "mirror": ("root_pose",),
}

FAULTS = (
    "duplicate_row",
    "row_too_large",
    "negative_row",
    "short_mask",
    "wrong_shape",
    "not_finite",
    "not_unit",
)


class Session:
    """Starts the entity scene afresh, and tracks what each environment must hold."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self.rig = subject, subject.entities
        self._tensor = self.rig.backend.get_tensor_capabilities()
        self._allowed = self.rig.backend.get_dr_capabilities()
        self._begin()

    def _begin(self) -> None:
        self._history: list[Operation] = []
        self._now = self.rig.restart()
        held = ("qpos", "qvel", *INPUT_FIELDS, *MODEL_FIELDS)
        self._expected = {key: self.rig.default(key) for key in held if key in self._now}

    def apply(self, operation: Operation) -> None:
        arguments = dict(operation)
        name, before = arguments.pop("op"), self._now
        touched = OPERATIONS[name](self, **arguments)
        if name == "isolate":
            return
        self._history.append(operation)
        rig, what = self.rig, f"After '{name}'"
        rig.expect_stable()
        now = self._now = rig.read()
        expect_close(f"{what}: the diverged environments", now["diverged"], 0, EXACT)
        untouched = [row for row in rig.rows if row not in touched]
        expect_same(f"{what}, an environment that it does not name changed", now, before, untouched)
        rig.expect(what, now, self._expected)
        if touched:
            rig.expect_current(what)

    # Each operation returns the environments that it may have changed.

    def _step(self, substeps: int, seed: int) -> list[int]:
        ctrl = states.controls(self.rig, np.random.default_rng(seed))
        now = self.rig.step(1, ctrl, substeps)
        self._expected |= {"ctrl": ctrl, "qpos": now["qpos"], "qvel": now["qvel"]}
        return self.rig.rows

    def _read(self) -> list[int]:
        backend = self.rig.backend
        backend.bind_sensor_data(backend.get_sensor_names()).read()
        backend.get_joint_state("robot")
        backend.get_entity_default_state("object")
        backend.state_dict()
        backend.check_health()
        return []

    def _reset(self, rows: list[int], mask: bool, seed: int) -> list[int]:
        state = states.airborne(self.rig, np.random.default_rng(seed))
        qpos, qvel = (self._values(state[key], rows, mask) for key in ("qpos", "qvel"))
        with self._refused_unless(self._tensor.selected_reset, "set_state_tensor"):
            self.rig.backend.set_state_tensor(self._rows(rows, mask), qpos, qvel)
            self._note_episode(rows)
            for key, values in state.items():
                self._expected[key][rows] = values[rows]
            return rows
        return []

    def _commit(
        self, rows: list[int], mask: bool, writes: list[list[Any]], wait: bool, seed: int
    ) -> list[int]:
        """Starts an episode on `rows`, and stages each `[what, its own rows]` of `writes`."""
        rig, rng = self.rig, np.random.default_rng(seed)
        robot, saved = rig.info.entity("robot"), {k: v.copy() for k, v in self._expected.items()}
        declared = {
            "mocap": self._tensor.packed_reset_mocap,
            "body_wrench": "body_wrench" in self._allowed.fields,
        }
        with self._refused_unless(all(declared.get(what, True) for what, _ in writes), "A write"):
            if rows:
                rig.reset.begin_episode(self._rows(rows, mask))
                self._note_episode(rows)
            for what, own in writes:
                drawn = states.airborne(rig, rng) | states.poses(rig, rng)
                drawn["ctrl"] = states.controls(rig, rng)
                drawn["body_wrench"] = rng.uniform(-0.05, 0.05, saved["body_wrench"].shape)
                targets: dict[str, dict[str, slice]] = {
                    "root_pose": {"qpos": robot.root_qpos},
                    "joint_pos": {"qpos": robot.joint_qpos},
                    "velocity": {"qvel": slice(2, robot.joint_qvel.stop - 1)},
                    "mocap": {"mocap_pos": slice(None), "mocap_quat": slice(None)},
                }
                for field, columns in targets.get(what, {what: slice(1, None)}).items():
                    values = drawn[field][:, columns]
                    staged = self._values(values, own, mask)
                    rig.reset.stage(field, self._rows(own, mask), staged, columns)
                    self._expected[field][own, columns] = values[own]
            rig.reset.commit(wait)
            rig.backend.check_health()
            return [*rows, *(row for _, own in writes for row in own)]
        self._expected = saved
        return []

    def _randomize(
        self,
        rows: list[int],
        mask: bool,
        field: str,
        operation: Literal["abs", "scale", "add"],
        seed: int,
    ) -> list[int]:
        rig, rng = self.rig, np.random.default_rng(seed)
        choices = states.columns_of(rig, field)
        columns = rng.permutation(choices)[: rng.integers(1, len(choices) + 1)].tolist()
        default = rig.default(field)[:, columns]
        # One factor for each element, which keeps an inertia physical.
        factor = rng.uniform(0.7, 1.4, (*default.shape[:2], *(1,) * (default.ndim - 2)))
        target = default * factor
        values = {"abs": target, "scale": factor, "add": target - default}[operation]
        if field in self._allowed.fields and field not in rig.fields:
            return []  # Only for a backend that has never stepped, which this one has.
        with self._refused_unless(field in rig.fields, f"A write of '{field}'"):
            if not self._allowed.allows(field, "interval"):
                rig.reset.begin_episode(self._rows(rows, mask))
            staged = self._values(values, rows, mask)
            rig.reset.randomize(field, self._rows(rows, mask), staged, operation, columns)
            rig.reset.commit()
            if not self._allowed.allows(field, "interval"):
                self._note_episode(rows)
            self._expected[field][np.ix_(rows, columns)] = target[rows]
            return rows
        return []

    def _request(
        self, rows: list[int], mask: bool, entity: str, parts: list[str], restore: bool, seed: int
    ) -> list[int]:
        rig, rng = self.rig, np.random.default_rng(seed)
        info, drawn = rig.info.entity(entity), states.airborne(rig, rng) | states.poses(rig, rng)
        places = {
            "root_pose": ("qpos", info.root_qpos),
            "root_velocity": ("qvel", info.root_qvel),
            "joint_pos": ("qpos", info.joint_qpos),
            "joint_vel": ("qvel", info.joint_qvel),
        }
        values = {part: drawn[places[part][0]][:, places[part][1]] for part in parts}
        moves_mocap = info.mobility == "kinematic" and bool(parts)
        if moves_mocap:
            values["root_pose"] = np.hstack([drawn["mocap_pos"][:, 0], drawn["mocap_quat"][:, 0]])
        state = EntityState(**{part: self._values(values[part], rows, mask) for part in parts})
        request = SceneResetRequest(
            rows=self._rows(rows, mask), entities={entity: state}, restore_default_controls=restore
        )
        with self._refused_unless(not moves_mocap or self._tensor.packed_reset_mocap, "A pose"):
            rig.backend.reset_scene(request)
            for field in ("mocap_pos", "mocap_quat") if moves_mocap else ():
                self._expected[field][rows] = drawn[field][rows]
            for part in () if moves_mocap else parts:
                self._expected[places[part][0]][rows, places[part][1]] = values[part][rows]
            for row in rows if "root_velocity" in parts else ():
                # A request's spin is in the world frame, and that of `qvel` in the body's.
                spin = self._expected["qvel"][row, info.root_qvel][3:]
                spin[:] = spin @ matrix(self._expected["qpos"][row, info.root_qpos][3:])
            if restore:
                own = np.ix_(rows, info.actuators)
                self._expected["ctrl"][own] = rig.default("ctrl")[own]
            return rows
        return []

    def _reject(self, fault: str, wait: bool) -> list[int]:
        """A transaction with sound writes, then one with the fault."""
        rig, count = self.rig, len(self.rig.rows)
        qpos = rig.tensor(rig.default("qpos")[:2])
        bad: dict[str, tuple[Rows, Tensor]] = {
            "duplicate_row": ([3, 3], qpos),
            "row_too_large": ([0, count], qpos),
            "negative_row": ([0, -1], qpos),
            "short_mask": (torch.ones(count - 1, dtype=torch.bool, device=qpos.device), qpos[0]),
            "wrong_shape": ([0, 3], qpos[:, 1:]),
            "not_finite": ([0, 3], qpos.index_fill(1, qpos.new_zeros(1).long(), torch.nan)),
            "not_unit": ([0, 3], 2 * qpos),
        }
        with expect_refusal(f"A transaction with the fault '{fault}'", InvalidRequestError):
            rig.reset.begin_episode([1])
            rig.reset.stage("qvel", [4, 1], 0.5)
            rig.reset.stage("qpos", *bad[fault])
            rig.reset.commit(wait)
            if not wait:
                rig.backend.check_health()
        return []

    def _isolate(self, row: int) -> None:
        """Runs the session again with only what touched `row`, which must end up the same."""
        history, crowded = self._history, self._now
        self._begin()
        for operation in history:
            own = _only(row, operation)
            if own is not None:
                self.apply(own)
        what = f"Environment {row}, against a run without the operations on other environments"
        written = {step.get("field") for step in history if row in step.get("rows", ())}
        inexact = written & self._allowed.inexact
        tolerance = REORDERED_SUMS if inexact else self._subject.twin_tolerance
        expect_same(what, crowded, self._now, [row], tolerance)

    def _note_episode(self, rows: list[int]) -> None:
        for field in ("qpos", "qvel", *INPUT_FIELDS):
            self._expected[field][rows] = self.rig.default(field)[rows]

    def _rows(self, rows: list[int], mask: bool) -> Tensor:
        chosen = np.isin(self.rig.rows, rows) if mask else np.array(rows, int)
        return torch.from_numpy(chosen).to(self.rig.backend.device)

    def _values(self, values: np.ndarray, rows: list[int], mask: bool) -> Tensor:
        return self.rig.tensor(values if mask else values[rows])

    @staticmethod
    @contextlib.contextmanager
    def _refused_unless(declared: bool, what: str) -> Iterator[None]:
        if declared:
            yield
        else:
            with expect_refusal(f"{what} that is not declared", UnsupportedError):
                yield


OPERATIONS: dict[str, Callable[..., Any]] = {
    name: getattr(Session, f"_{name}")
    for name in ("step", "read", "reset", "commit", "randomize", "request", "reject", "isolate")
}


def _only(row: int, operation: Operation) -> Operation | None:
    """What `operation` does to `row`, if anything."""
    if operation["op"] == "step":
        return operation
    if "rows" not in operation:
        return None
    own = operation | {"rows": [row] if row in operation["rows"] else []}
    writes = [[what, [row] if row in rows else []] for what, rows in operation.get("writes", ())]
    if writes:
        own["writes"] = writes
    return own if own["rows"] or any(rows for _, rows in writes) else None
