"""One live backend with its views bound, and the few operations that clauses are written in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from unisim import (
    FORCE_FIELDS,
    INPUT_FIELDS,
    MODEL_FIELDS,
    SENSOR_PREFIX,
    STRUCTURE_FIELDS,
    Rows,
    SimBackend,
)
from unisim_contracts.checks import ROUNDING, Tolerance, Values, Violation, expect, expect_same
from unisim_contracts.oracle import Oracle


class Rig:
    """Keys of views are field names, `sensor:NAME`, `world:ENTITY` and `base:ENTITY`.

    Attributes:
        fields: The model fields that the rig may write with the start of an episode.
        substeps: What `step` takes unless told otherwise.
    """

    def __init__(
        self, backend: SimBackend[Any], fields: Iterable[str] = (), substeps: int = 4
    ) -> None:
        self.backend, self.info, self.substeps = backend, backend.info, substeps
        self.rows = list(range(backend.num_envs))
        self.oracle = Oracle(backend.scene)
        self.reset = backend.bind_packed_reset()
        self.views: dict[str, Tensor] = {}
        self._getters: dict[str, Callable[[], Tensor]] = {}
        self._layouts: dict[str, tuple[Any, ...]] = {}
        self.fields = []
        allowed = backend.get_dr_capabilities().fields
        for field in fields:
            for when in allowed.get(field, ()):
                backend.declare_model_fields([field], when)
            if field in (*MODEL_FIELDS, *STRUCTURE_FIELDS) and field in allowed:
                self.bind(field)
                if allowed[field] - {"init"}:
                    self.fields.append(field)
        self.bind("qpos", "qvel", *INPUT_FIELDS)
        self._hold("diverged", lambda: backend.diverged)

    # Reading.

    def bind(self, *keys: str) -> None:
        backend = self.backend
        for key in keys:
            prefix, _, name = key.partition(":")
            if key.startswith(SENSOR_PREFIX):
                self._hold(key, backend.bind_sensor_data([name]).read)
            elif name:
                self._hold(key, partial(backend.get_body_state, name, prefix))  # type: ignore[arg-type]
            else:
                self._hold(key, partial(backend.get_view, key))

    def bind_record(self, sensor: str) -> None:
        """Binds `record:SENSOR`, which fixes the substeps of every later step."""
        self._hold(f"record:{sensor}", self.backend.bind_sensor_data([sensor], self.substeps).read)

    def _hold(self, key: str, getter: Callable[[], Tensor]) -> None:
        self._getters[key], self.views[key] = getter, getter()
        self._layouts[key] = _layout(self.views[key])

    def read(self) -> Values:
        """Copies of every bound view."""
        return {key: to_array(view) for key, view in self.views.items()}

    def default(self, field: str) -> np.ndarray:
        return to_array(self.backend.get_default(field))

    @property
    def force_keys(self) -> list[str]:
        """The bound views that report the last substep."""
        return [key for key in self.views if key in FORCE_FIELDS or self._senses_force(key)]

    @property
    def state_keys(self) -> list[str]:
        """The bound views that follow from positions and velocities alone."""
        others: tuple[str, ...] = (
            "qpos",
            "qvel",
            "diverged",
            *INPUT_FIELDS,
            *MODEL_FIELDS,
            *STRUCTURE_FIELDS,
        )
        others += tuple(self.force_keys)
        return [key for key in self.views if key not in others and not key.startswith("record:")]

    def _senses_force(self, key: str) -> bool:
        name = key.removeprefix(SENSOR_PREFIX)
        return name != key and self.info.sensor(name).reads_forces

    def body(self, name: str) -> int:
        return self.info.index("body", name)

    # Writing.

    def tensor(self, values: ArrayLike) -> Tensor:
        return torch.tensor(np.array(values), dtype=torch.float32, device=self.backend.device)

    def restart(self, **fields: np.ndarray) -> Values:
        """Starts every environment afresh, from the defaults but for the given whole fields."""
        self.reset.discard()
        for field in self.fields:
            self.reset.restore(field, self.backend.get_default(field))
        self.reset.begin_episode(None)
        return self.write(None, **fields)

    def write(self, rows: Rows, **fields: np.ndarray) -> Values:
        """Commits `rows` of the given whole fields, with anything already staged."""
        for field, values in fields.items():
            chosen = values[rows] if isinstance(rows, list) else values
            self.reset.stage(field, rows, self.tensor(chosen))
        self.reset.commit()
        return self.read()

    def step(
        self, count: int = 1, ctrl: np.ndarray | None = None, substeps: int | None = None
    ) -> Values:
        """Takes `count` control steps, holding the present controls unless given others."""
        controls = self.views["ctrl"].clone() if ctrl is None else self.tensor(ctrl)
        for _ in range(count):
            self.backend.step(controls, substeps or self.substeps)
        return self.read()

    def trace(self, count: int, ctrl: np.ndarray | None = None) -> Values:
        """Like `step`, but gives every view after each step: `(count, rows, ...)`."""
        steps = [self.step(1, ctrl) for _ in range(count)]
        return {key: np.stack([step[key] for step in steps]) for key in steps[0]}

    # Checks that many clauses share.

    def expect_stable(self) -> None:
        """Every view is where it was bound, as float32 on the backend's device, and finite."""
        for key, view in self.views.items():
            bound = self._layouts[key]
            for now in (_layout(view), _layout(self._getters[key]())):
                if now != bound:
                    raise Violation(f"The view '{key}' moved\nexpected: {bound}\nactual:   {now}")
            kind = (torch.bool if key == "diverged" else torch.float32, self.backend.device)
            if (view.dtype, view.device) != kind:
                raise Violation(f"The view '{key}'\nexpected: {kind}\nactual:   {bound[2:4]}")
            if not view.isfinite().all():
                raise Violation(f"The view '{key}' is not finite: {view}")

    def expect_current(self, what: str, keys: Iterable[str] | None = None) -> None:
        """The views agree with a forward pass of plain MuJoCo on the published state."""
        now = self.read()
        self.expect(what, now, self.oracle.predict(now, self.state_keys if keys is None else keys))

    def expect(
        self,
        what: str,
        actual: Values,
        expected: Mapping[str, np.ndarray],
        tolerance: Tolerance = ROUNDING,
    ) -> None:
        """Compares views, letting a quaternion have either sign."""
        aligned = {key: self._aligned(key, values, actual[key]) for key, values in expected.items()}
        expect_same(what, actual, aligned, tolerance=tolerance)

    def _aligned(self, key: str, values: np.ndarray, like: np.ndarray) -> np.ndarray:
        expect(
            values.shape == like.shape,
            f"The shape of '{key}'\nexpected: {values.shape}\nactual:   {like.shape}",
        )
        starts = []
        if key == "qpos":
            starts = [joint.qpos_adr + 3 for joint in self.info.joints if joint.kind == "free"]
        elif key.startswith(("world:", "base:")):
            starts = [3]
        elif key.endswith("quat"):
            starts = [0]
        values = values.copy()
        for start in starts:
            quat, other = values[..., start : start + 4], like[..., start : start + 4]
            quat *= np.where((quat * other).sum(-1, keepdims=True) < 0, -1, 1)
        return values


def to_array(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy().astype(float)


def _layout(view: Tensor) -> tuple[Any, ...]:
    return tuple(view.shape), view.stride(), view.dtype, view.device, hex(view.data_ptr())
