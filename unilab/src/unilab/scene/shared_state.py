"""`entity.data.shared`: state that built-in terms read without a copy."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable

import torch
from torch import Tensor

from unilab.scene.simulation import Simulation
from unisim import EntityInfo
from unisim.math import matrix_from_quat


class _derived:
    """Computed at the first read, and then a plain attribute until the state changes."""

    def __init__(self, compute: Callable[[SharedState], Tensor]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, state: SharedState, owner: type) -> Tensor:
        value = state.__dict__[self._name] = self._compute(state)
        return value


class _view(_derived):
    """A slice of a field. The backend's views never move, so each is sliced only once."""

    def __get__(self, state: SharedState, owner: type) -> Tensor:
        if state._transaction.pending:
            return self._compute(state)
        if self._name not in state._views:
            state._views[self._name] = self._compute(state)
        view = state.__dict__[self._name] = state._views[self._name]
        return view


class SharedState:
    """The same quantities as `EntityData`, as tensors that nobody may edit or keep.

    A small operation costs the same whatever it does, so each quantity takes as few as it can.
    """

    # The instance's dict is the cache, so all that must outlive a change is in slots.
    __slots__ = ("__dict__", "_backend", "_floats", "_info", "_tables", "_transaction", "_views")

    def __init__(self, sim: Simulation, info: EntityInfo) -> None:
        self._backend, self._transaction, self._info = sim.backend, sim.transaction, info
        self._floats, self._tables = info.mobility == "floating", _tables(sim.backend.device)
        self._views: dict[str, Tensor] = {}
        sim.transaction.caches.append(self.__dict__)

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

    @_derived
    def root_ang_vel_b(self) -> Tensor:
        return self._root_ang_vel if self._floats else self.to_base(self._root_ang_vel)

    @_derived
    def root_ang_vel_w(self) -> Tensor:
        if not self._floats:
            return self._root_ang_vel
        return self._turn(self._root_ang_vel, self._tables.to_columns, self._tables.sum_each_row)

    @_derived
    def root_lin_vel_b(self) -> Tensor:
        return self.to_base(self.root_lin_vel_w)

    @_derived
    def root_rotation(self) -> Tensor:
        """`(num_envs, 9)`: the matrix that takes the root's frame to the world's, by rows."""
        return torch.mm(self._quat_squares, self._tables.rotation)

    @_derived
    def projected_gravity_b(self) -> Tensor:
        return torch.mm(self._quat_squares, self._tables.gravity)

    def to_base(self, vector: Tensor) -> Tensor:
        """A new tensor of a world-frame `(num_envs, 3)` vector, in the root's frame."""
        return self._turn(vector, self._tables.to_rows, self._tables.sum_each_column)

    @_derived
    def _quat_squares(self) -> Tensor:
        sums = torch.mm(self.root_quat_w, self._tables.pair_sums)
        return sums.mul_(sums)

    def _turn(self, vector: Tensor, spread: Tensor, add_up: Tensor) -> Tensor:
        return torch.mm(torch.mm(vector, spread).mul_(self.root_rotation), add_up)

    def _root(self, part: str, field: str, start: int, stop: int) -> Tensor:
        """A view of a floating root's coordinates, or else of the root body's `part`."""
        info = self._info
        if not self._floats:
            return self._backend.get_view(f"body_{part}")[:, info.bodies[0]]
        first = (info.root_qpos if field == "qpos" else info.root_qvel).start
        return self._transaction.read(field)[:, first + start : first + stop]


class _Tables:
    """The constant matrices.

    A rotation is quadratic in its quaternion, and so linear in ten squares: of the four components,
    and of the six sums of two. `pair_sums` makes those ten numbers, and `rotation` and `gravity`
    take their squares. The others spread a vector over the entries of a matrix, and add those up.
    """

    def __init__(self, device: torch.device) -> None:
        def table(values: Tensor) -> Tensor:
            return values.to(device, torch.float32).contiguous()

        axes = torch.eye(4, dtype=torch.float64)
        sums = torch.stack([*axes, *(a + b for a, b in itertools.combinations(axes, 2))])
        # Ten quaternions, for which the sums themselves serve, settle the ten coefficients.
        rotation = torch.linalg.solve((sums @ sums.T).square(), matrix_from_quat(sums).flatten(1))
        self.pair_sums, self.rotation = table(sums.T), table(rotation.round())
        self.gravity = -self.rotation[:, 6:]
        rows, columns = torch.eye(3).repeat_interleave(3, dim=1), torch.eye(3).repeat(1, 3)
        self.to_rows, self.sum_each_row = table(rows), table(rows.T)
        self.to_columns, self.sum_each_column = table(columns), table(columns.T)


_tables = functools.cache(_Tables)
