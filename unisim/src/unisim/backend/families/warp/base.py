"""`WarpBackend`: the base of adapters whose physics is stepped by MuJoCo Warp."""

import abc
import dataclasses
from typing import Any

import mujoco_warp as mjw
import torch
import warp as wp
from torch import Tensor

from unisim.backend.capabilities import DomainRandomizationCapabilities, TensorLifecycleCapabilities
from unisim.backend.families.device import DeviceBackend
from unisim.backend.families.warp.capacity import Capacity
from unisim.backend.families.warp.graphs import Graphs, explaining_memory
from unisim.backend.toolkit import STATE_LIMIT, randomizes_all

_BAD_ACCELERATION = int(mjw.OverflowType.BADQACC)


@wp.func
def _is_sound(values: wp.array[float]) -> bool:
    for i in range(values.shape[0]):  # noqa: SIM110  (Warp compiles no generators.)
        if not wp.abs(values[i]) < STATE_LIMIT:
            return False
    return True


@wp.kernel(enable_backward=False)
def _contain(
    safe_positions: wp.array2d[float],
    positions: wp.array2d[float],
    velocities: wp.array2d[float],
    warm_start: wp.array2d[float],
    activations: wp.array2d[float],
    overflow: wp.array[int],
    overflow_seen: wp.array[int],
    failed: wp.array[bool],
) -> None:
    row = wp.tid()
    bits = overflow[row]
    overflow[row] = 0
    if (bits & _BAD_ACCELERATION) == 0 and _is_sound(positions[row]) and _is_sound(velocities[row]):
        overflow_seen[row] = overflow_seen[row] | bits
        return
    failed[row] = True
    for i in range(positions.shape[1]):
        positions[row, i] = safe_positions[row, i]
    for i in range(velocities.shape[1]):
        velocities[row, i] = 0.0
    for i in range(warm_start.shape[1]):
        warm_start[row, i] = 0.0
    for i in range(activations.shape[1]):
        activations[row, i] = 0.0


class WarpBackend(DeviceBackend):
    """Holds the graphs, the environment mask, divergence, overflow and checkpoints."""

    _data: Any
    """The `mujoco_warp.Data` that is stepped."""
    _memory: dict[str, Tensor]
    """Views of whatever the engine carries from one step to the next."""

    @abc.abstractmethod
    def _build(self) -> None:
        """Makes the engine, `_data` and `_memory`. The backend's device is Warp's current one."""

    def get_tensor_capabilities(self) -> TensorLifecycleCapabilities:
        return dataclasses.replace(super().get_tensor_capabilities(), packed_reset_mocap=True)

    def get_dr_capabilities(self) -> DomainRandomizationCapabilities:
        return randomizes_all()

    def close(self) -> None:
        super().close()
        if self.device.type == "cuda":  # Graphs may still be using the memory.
            torch.cuda.synchronize(self.device)
        for name in self.__dict__.pop("_loaded", ()):
            del self.__dict__[name]

    @torch.inference_mode(False)
    def _load(self) -> None:
        model, rows, before = self.scene.model, self.num_envs, set(self.__dict__)
        for sensor in map(model.sensor, range(model.nsensor)):
            # The engine advances such a sensor whenever it is computed, a refresh included.
            if model.sensor_history[sensor.id, 0] or model.sensor_interval[sensor.id, 0]:
                raise self.unsupported(
                    f"the delay or interval of sensor '{sensor.name}': delay the observation"
                )
        self._graphs, self._capacity = Graphs(self.device), Capacity.of(self.scene)
        with wp.ScopedDevice(self._graphs.device), explaining_memory():
            self._failed_rows = wp.zeros(rows, dtype=bool)
            self._overflow_seen = wp.zeros(rows, dtype=int)
            self._failed_view = wp.to_torch(self._failed_rows)
            self._overflow_view = wp.to_torch(self._overflow_seen)
            self._servos = torch.tensor(
                [a.kind == "position" for a in self.info.actuators], dtype=torch.bool
            ).to(self.device)
            self._build()
            # Loading ran on Warp's stream. All that follows runs on Torch's.
            wp.synchronize_device()
        self._loaded = set(self.__dict__) - before

    def _configure(self, model: Any, data: Any) -> None:
        """Sets the options of MuJoCo Warp's model and data that the contract depends on."""
        # The engine counts each kind of pair from zero, so the most numerous kind sets the need.
        pairs = int(max(model.geom_pair_type_count))
        data.naccdmax = self.num_envs * max(1, min(pairs, self._capacity.nccdmax))
        model.opt.warn_overflow = False
        if self.device.type == "cuda":  # Before CUDA 12.4, a graph cannot hold the solver's loop.
            model.opt.graph_conditional = wp.is_conditional_graph_supported()
        model.opt.contact_sensor_maxmatch = max(64, self._capacity.nconmax)

    def _contain(self, safe_positions: Any, positions: Any, velocities: Any) -> None:
        """After a substep, notes overflow, and flags and parks each environment that blew up.

        Every pair of geoms might touch in an environment of NaN, and all environments share one
        pool of pairs.
        """
        data = self._data
        state = [positions, velocities, data.qacc_warmstart, data.act, data.overflow]
        flags = [self._overflow_seen, self._failed_rows]
        wp.launch(_contain, self.num_envs, [safe_positions, *state, *flags])

    def _write_gain(self, field: str, values: Tensor, gainprm: Tensor, biasprm: Tensor) -> None:
        if field == "actuator_kp":
            gainprm[..., 0] = torch.where(self._servos, values, gainprm[..., 0])
        biasprm[..., 1 if field == "actuator_kp" else 2] = -values

    def _restart(self, rows: Tensor) -> None:
        self._failed_view.masked_fill_(rows, False)

    def _failed(self) -> Tensor:
        return self._failed_view

    def _check_capacity(self) -> None:
        if self._graphs.note is not None:  # A step that is being recorded may not read a value.
            return
        bits = self._overflow_view.to("cpu", copy=True).numpy()
        self._overflow_view.zero_()
        self._capacity.check(bits)

    def _save(self) -> dict[str, Tensor]:
        return {name: view.clone() for name, view in self._memory.items()}

    def _restore(self, state: dict[str, Tensor]) -> None:
        for name, view in self._memory.items():
            view.copy_(state[name])
