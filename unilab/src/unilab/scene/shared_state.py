"""`entity.data.shared`: state that built-in terms read without a copy."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor

from unilab.scene.simulation import Simulation
from unisim import EntityInfo
from unisim.math import constant, matrix_from_quat

_Read = Callable[["SharedState"], Tensor]


def _view(read: _Read) -> Tensor:
    """A property that slices a field. The backend's views never move, so it is sliced once."""

    def get(state: SharedState) -> Tensor:
        if state._transaction.pending:
            return read(state)
        if read not in state._views:
            state._views[read] = read(state)
        return state._views[read]

    return cast(Tensor, property(get, doc=read.__doc__))


def _derived(compute: _Read) -> Tensor:
    """A property that is computed once for each change of the state."""

    def get(state: SharedState) -> Tensor:
        if state._version != state._transaction.version:
            state._values, state._version = {}, state._transaction.version
        if compute not in state._values:
            state._values[compute] = compute(state)
        return state._values[compute]

    return cast(Tensor, property(get, doc=compute.__doc__))


class SharedState:
    """The same quantities as `EntityData`, as tensors that nobody may edit or keep.

    A small operation costs the same whatever it does, so each quantity takes as few as it can.
    """

    def __init__(self, sim: Simulation, info: EntityInfo) -> None:
        self._backend, self._transaction, self._info = sim.backend, sim.transaction, info
        self._floats, self._device = info.mobility == "floating", sim.backend.device
        self._views: dict[_Read, Tensor] = {}
        self._values: dict[_Read, Tensor] = {}
        self._version = -1
        self._pair_sums, self._rotation_table, self._gravity_table = _tables(self._device)

    @_view
    def joint_pos(self) -> Tensor:
        return self._transaction.read("qpos")[:, self._info.joint_qpos]

    @_view
    def joint_vel(self) -> Tensor:
        return self._transaction.read("qvel")[:, self._info.joint_qvel]

    @_view
    def site_pos_w(self) -> Tensor:
        sites = self._info.sites
        return self._backend.get_view("site_pos")[:, sites.start : sites.stop]

    @_view
    def site_height_w(self) -> Tensor:
        return self.site_pos_w[..., 2]

    @_view
    def root_pos_w(self) -> Tensor:
        return self._root("pos", "qpos", 0, 3)

    @_view
    def root_height_w(self) -> Tensor:
        return self.root_pos_w[:, 2]

    @_view
    def root_quat_w(self) -> Tensor:
        return self._root("quat", "qpos", 3, 7)

    @_view
    def root_lin_vel_w(self) -> Tensor:
        return self._root("lin_vel", "qvel", 0, 3)

    @_view
    def _root_ang_vel(self) -> Tensor:
        """In the root's frame if it floats, and else in the world's."""
        return self._root("ang_vel", "qvel", 3, 6)

    @property
    def root_ang_vel_b(self) -> Tensor:
        return self._root_ang_vel if self._floats else self.to_base(self._root_ang_vel)

    @_derived
    def root_ang_vel_w(self) -> Tensor:
        if not self._floats:
            return self._root_ang_vel
        return self._turn(self._root_ang_vel, _COLUMN_OF_ENTRY, _SUM_EACH_ROW)

    @_derived
    def root_lin_vel_b(self) -> Tensor:
        return self.to_base(self.root_lin_vel_w)

    @_derived
    def root_rotation(self) -> Tensor:
        """`(num_envs, 9)`: the matrix that takes the root's frame to the world's, by rows."""
        return torch.mm(self._quat_squares, self._rotation_table)

    @_derived
    def projected_gravity_b(self) -> Tensor:
        return torch.mm(self._quat_squares, self._gravity_table)

    def to_base(self, vector: Tensor) -> Tensor:
        """A new tensor of a world-frame `(num_envs, 3)` vector, in the root's frame."""
        return self._turn(vector, _ROW_OF_ENTRY, _SUM_EACH_COLUMN)

    @_derived
    def _quat_squares(self) -> Tensor:
        sums = torch.mm(self.root_quat_w, self._pair_sums)
        return sums.mul_(sums)

    def _turn(self, vector: Tensor, spread: _Table, add_up: _Table) -> Tensor:
        products = torch.mm(vector, constant(spread, self._device)).mul_(self.root_rotation)
        return torch.mm(products, constant(add_up, self._device))

    def _root(self, part: str, field: str, start: int, stop: int) -> Tensor:
        """A view of a floating root's coordinates, or else of the root body's `part`."""
        info = self._info
        if not self._floats:
            return self._backend.get_view(f"body_{part}")[:, info.bodies[0]]
        first = (info.root_qpos if field == "qpos" else info.root_qvel).start
        return self._transaction.read(field)[:, first + start : first + stop]


# Tables that pair a vector's components with the 9 entries of a matrix, and add up the products.
_Table = tuple[tuple[bool, ...], ...]
_ROW_OF_ENTRY = tuple(tuple(entry // 3 == i for entry in range(9)) for i in range(3))
_COLUMN_OF_ENTRY = tuple(tuple(entry % 3 == i for entry in range(9)) for i in range(3))
_SUM_EACH_ROW = tuple(zip(*_ROW_OF_ENTRY, strict=True))
_SUM_EACH_COLUMN = tuple(zip(*_COLUMN_OF_ENTRY, strict=True))


@functools.cache
def _tables(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """A rotation is quadratic in its quaternion, and so linear in ten squares.

    Those are of the four components, and of the six sums of two. This gives the table that makes
    the sums, and those that take their squares to the rotation and to gravity in the root's frame.
    """
    axes = torch.eye(4, dtype=torch.float64)
    sums = torch.stack([*axes, *(a + b for a, b in itertools.combinations(axes, 2))])
    # Ten quaternions, for which the sums themselves serve, settle the ten coefficients.
    rotation = torch.linalg.solve((sums @ sums.T).square(), matrix_from_quat(sums).flatten(1))
    rotation = rotation.round().float().contiguous().to(device)
    return sums.T.float().contiguous().to(device), rotation, -rotation[:, 6:]
