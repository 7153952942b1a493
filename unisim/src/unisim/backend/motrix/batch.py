"""The environments that share one model, in one `SceneData`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import motrixsim
import mujoco
import numpy as np
from motrixsim import write

from unisim.backend.motrix.build import build_model, is_panic, select
from unisim.backend.motrix.contacts import SensedPairs
from unisim.backend.motrix.outputs import Outputs
from unisim.backend.motrix.overrides import Overrides
from unisim.backend.toolkit import STATE_LIMIT, rotate

_STATE = ("qpos", "qvel")


class Batch:
    """Speaks the contract's orders and frames. Environments are counted within the batch.

    Attributes:
        now: The current state, and the contacts of the last substep.
        before: The state at the start of the last substep, if any of it is enabled.
        failed: The environments that blew up. They go on from the default state, where they do no
            harm.
    """

    def __init__(
        self, source: mujoco.MjModel, size: int, sensed: SensedPairs, servos: list[bool]
    ) -> None:
        self.model = model = build_model(source, sensed)
        self.data = data = motrixsim.SceneData(model, batch=[size])
        self.failed = np.zeros(size, bool)
        self.now = Outputs(source, model, data, _STATE)
        self.before: Outputs | None = None
        self._source, self._overrides = source, Overrides(source, model, data, servos)
        self._quats = np.array([b.dof_pos_indices[3:] for b in model.floating_bases], int)
        kinematic = np.flatnonzero(source.body_mocapid >= 0)
        mocaps = [f"body{i}" for i in kinematic]
        inputs = {"ctrl": write.ActuatorCtrls()}
        if mocaps:
            inputs |= {
                "mocap_pos": write.BodyPosition(mocaps),
                "mocap_quat": write.BodyRotation(mocaps),
            }
        self._inputs = {f: model.compile_write({f: s}).allocate(data) for f, s in inputs.items()}
        if mocaps:
            self.write("mocap_pos", slice(None), source.body_pos[kinematic])
            self.write("mocap_quat", slice(None), source.body_quat[kinematic])
        self._wrench = np.zeros((size, source.nbody, 6), np.float32)
        self._loaded = np.zeros(0, int)
        self._poses = Outputs(source, model, data, ("body_pos", "body_quat", "anchor_pos"))

    def enable(self, now: Iterable[str], before: Iterable[str]) -> None:
        """Prepares to read more fields."""

        def extend(old: Outputs | None, fields: Iterable[str]) -> Outputs | None:
            held = dict(old.raw.items()) if old else {}
            if held.keys() >= set(fields):
                return old
            new = Outputs(self._source, self.model, self.data, {*held, *fields})
            new.fetch(None)
            for field, values in held.items():
                new.raw[field][...] = values
            return new

        self.now, self.before = extend(self.now, now) or self.now, extend(self.before, before)

    def write(self, field: str, rows: Any, values: np.ndarray) -> None:
        """Sets an input or a model field."""
        if field in self._inputs:
            program = self._inputs[field]
            program[field][rows] = np.roll(values, -1, -1) if field == "mocap_quat" else values
            program.execute(self.data, None if isinstance(rows, slice) else rows)
        elif field == "body_wrench":
            if len(self._loaded) or values.any():
                self._wrench[rows] = values
                moves = self._source.body_jntnum[self._source.body_weldid] > 0
                self._loaded = np.flatnonzero(self._wrench.any((0, 2)) & moves)
        else:
            self._overrides.write(field, rows, values)

    def write_state(self, rows: np.ndarray, qpos: np.ndarray, qvel: np.ndarray) -> None:
        raw = self.now.raw
        for field, values in zip(_STATE, (qpos, qvel), strict=True):
            raw[field][rows[:, None], self.now.columns[field]] = values
        index = (rows[:, None, None], self._quats)
        quats = raw["qpos"][index]
        # Motrix refuses what is far from unit length. What is near must come back bit for bit.
        norm = np.linalg.norm(quats, axis=-1, keepdims=True)
        raw["qpos"][index] = quats / np.where(np.abs(norm - 1) > 1e-6, norm, 1)
        self._rewind(rows)

    def refresh(self, rows: np.ndarray | None) -> None:
        if self._overrides.stale.any():
            stale = np.flatnonzero(self._overrides.stale)
            self._rewind(stale, clear_overrides=True)
            self._overrides.reapply(stale)
        if self.now.posed:  # A step leaves the links where it found them.
            self.model.forward_kinematic(select(self.data, rows))
        self.now.fetch(rows)

    def advance(self, substeps: int) -> None:
        """Steps every environment, from the state that was last refreshed."""
        self._catch_unsound()
        if not self._step(None, substeps):
            # One environment stops the whole batch, part way. Only stepping each alone tells which.
            for row in np.arange(len(self.failed))[:, None]:
                self._rewind(row)
                if not self._step(row, substeps):
                    self._give_up(row)
        self.refresh(None)
        self._catch_unsound()

    def _step(self, rows: np.ndarray | None, substeps: int) -> bool:
        """Returns whether Motrix got through."""
        data = select(self.data, rows)
        singly = substeps if len(self._loaded) else int(self.before is not None)
        try:
            if substeps > singly:
                self.model.step_n(data, substeps - singly)
            for left in reversed(range(singly)):
                if len(self._loaded) or (self.before and self.before.posed):
                    self.model.forward_kinematic(data)
                if self.before and not left:
                    self.before.fetch(rows)
                if len(self._loaded):
                    self._push(data, rows)
                self.model.step(data)
        except BaseException as error:
            if not is_panic(error):
                raise
            return False
        return True

    def _push(self, data: Any, rows: np.ndarray | None) -> None:
        """Adds the wrenches, which Motrix applies at each body's anchor and for one substep."""
        self._poses.fetch(rows)
        own, bodies = slice(None) if rows is None else rows, self._loaded
        pos, quat, anchor = (
            self._poses.read(field, own)[:, bodies]
            for field in ("body_pos", "body_quat", "anchor_pos")
        )
        centre = self._overrides.values["body_ipos"][own][:, bodies]
        arm = pos - anchor + rotate(quat, centre)
        force, torque = np.split(self._wrench[own][:, bodies], 2, axis=-1)
        torque = torque + np.cross(arm, force)
        for i, body in enumerate(bodies):
            link = self.model.get_link(f"body{body}")
            link.add_external_force(data, force[:, i].copy(), local=False)
            link.add_external_torque(data, torque[:, i].copy(), local=False)

    def _catch_unsound(self) -> None:
        for field in _STATE:
            values = self.now.raw[field]
            if not -STATE_LIMIT < values.min() <= values.max() < STATE_LIMIT:
                self._give_up(np.flatnonzero(~(np.abs(values) < STATE_LIMIT).all(1)))

    def _give_up(self, rows: np.ndarray) -> None:
        self.failed[rows] = True
        self.write_state(rows, self._source.key_qpos[0], self._source.key_qvel[0])

    def _rewind(self, rows: np.ndarray, clear_overrides: bool = False) -> None:
        """Puts `rows` in the state that `now` holds."""
        qpos, qvel = (self.now.raw[field][rows] for field in _STATE)
        select(self.data, rows).reset(self.model, qpos, qvel, reset_overrides=clear_overrides)
        for program in self._inputs.values():
            program.execute(self.data, rows)
