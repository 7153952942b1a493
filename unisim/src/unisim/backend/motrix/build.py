"""Builds Motrix's model from one of the scene's."""

from __future__ import annotations

import contextlib
from typing import Any

import motrixsim
import mujoco
import numpy as np
from motrixsim import msd

from unisim.backend.motrix.contacts import SensedPairs
from unisim.backend.motrix.mjcf import flat_mjcf

_ITERATIONS = 100
"""Motrix's own default."""


def start_threads(count: int) -> None:
    """Sizes the process's one pool, unless it runs already. Left alone, it pins its threads."""
    with contextlib.suppress(RuntimeError):
        motrixsim.init_thread_pool(count)


def select(data: Any, rows: np.ndarray | None) -> Any:
    """A `SceneData` that shares some environments with `data`."""
    if rows is None or len(rows) == data.shape[0]:
        return data
    return data[motrixsim.DisjointIndices(rows)]


def is_panic(error: BaseException) -> bool:
    """Whether Motrix's Rust code gave up. Its error is no `Exception`, and cannot be imported."""
    return type(error).__name__ == "PanicException"


def build_model(source: mujoco.MjModel, sensed: SensedPairs) -> Any:
    """A `SceneModel`, with a sensor `pair<i>` for each of the `sensed` pairs."""
    world = msd.from_str(flat_mjcf(source))
    # The default, PGS, has a warm start that can be neither cleared nor saved. With it, an episode
    # would depend on the one before. Newton's solver keeps nothing between steps.
    option = world.simulate_option
    option.solver_type = msd.SolverType.Newton
    # From a cold start, ten iterations leave a quadruped's joints off by radians a second.
    option.constraint_solver_iterations = max(source.opt.iterations, _ITERATIONS)
    # At the default, 1e-4, the friction that a resting box reports is far off. Float32 often cannot
    # reach 1e-7, and then takes every iteration.
    option.constraint_solver_tolerance = 1e-6
    for name, field in world.assets.hfields.items():
        data = source.geom_dataid[int(name.removeprefix("geom"))]
        field.nrow, field.ncol = int(source.hfield_nrow[data]), int(source.hfield_ncol[data])
        samples = source.hfield_data[source.hfield_adr[data] :][: field.nrow * field.ncol]
        heights = (samples * source.hfield_size[data, 2]).astype(np.float32)
        field.source_type = msd.HFieldSourceType.buffer(heights, name)
    world.sensors.contact = [
        _pair_sensor(f"pair{i}", pair, room)
        for i, (pair, room) in enumerate(zip(sensed.pairs, sensed.room, strict=True))
    ]
    model = msd.build(world)
    sensed.orient(model)
    return model


def _pair_sensor(name: str, pair: np.ndarray, room: int) -> Any:
    sensor = msd.ContactSensor()
    sensor.name, sensor.max_num, sensor.reduce = name, int(room), msd.ContactSensorReduce.None_
    sensor.match_ = msd.ContactMatch.geom_pair(f"geom{pair[0]}", f"geom{pair[1]}")
    for part in ("found", "force", "dist", "pos", "normal", "tangent"):
        setattr(sensor.report, part, True)
    return sensor
