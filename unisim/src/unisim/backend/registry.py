"""Makes a backend by name, on the device that its profile allows."""

from __future__ import annotations

import dataclasses
import math
import os
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from unisim.backend.base import SimBackend
from unisim.backend.capabilities import DataPlane
from unisim.backend.profiles import TensorPlatformProfile, get_profile
from unisim.errors import InvalidRequestError, UnavailableError, UnisimError
from unisim.scene.declarations import SceneSpec

if TYPE_CHECKING:
    from unisim.scene.compose import ComposedScene

_MOST_ROWS = 2**20


def available_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # No cgroup, or the quota is "max".
        return cores


def resolve_device(
    profile: TensorPlatformProfile, device: str | torch.device | None
) -> torch.device:
    """The indexed device for a backend's tensors. `None` is its first training device."""
    if not profile.torch_devices:
        raise InvalidRequestError(f"Backend '{profile.name}' declares no Torch devices.")
    try:
        chosen = torch.device(profile.torch_devices[0] if device is None else device)
    except RuntimeError:
        raise InvalidRequestError(f"'{device}' is not a device. Use cpu, cuda or cuda:N.") from None
    allowed = profile.torch_devices + profile.debug_devices
    if chosen.type not in allowed:
        raise InvalidRequestError(
            f"Backend '{profile.name}' cannot put tensors on '{chosen}'."
            f" Use {' or '.join(allowed)}."
        )
    if chosen.type != "cuda":
        return torch.device(chosen.type)
    resident = profile.data_plane is DataPlane.DEVICE_RESIDENT
    if not torch.cuda.is_available() or (resident and torch.version.hip):
        fix = "sim.device=cpu to test or debug without one" if resident else "cpu"
        raise UnavailableError(
            f"Backend '{profile.name}' was asked for '{chosen}', but Torch {torch.__version__}"
            f" sees no {'NVIDIA ' if resident else ''}GPU here. Use {fix}."
        )
    index = torch.cuda.current_device() if chosen.index is None else chosen.index
    if index >= torch.cuda.device_count():
        raise UnavailableError(f"'{chosen}' does not exist: {torch.cuda.device_count()} GPUs do.")
    return torch.device("cuda", index)


def create_backend(
    backend: str | TensorPlatformProfile,
    scene: SceneSpec,
    num_envs: int,
    *,
    device: str | torch.device | None = None,
    num_threads: int | None = None,
    python: str | Path | None = None,
) -> SimBackend[Any]:
    """Composes `scene` and makes a backend for it. The caller then calls `materialize()`.

    Args:
        backend: A name from `list_backends()`, or the profile of an unregistered adapter.
        scene: What each environment holds.
        num_envs: The number of environments.
        device: Where tensors live. A debug device is used only if it is named here.
        num_threads: For engines that step on the CPU. `None` takes every available core.
        python: An interpreter in which a worker runs the engine. `None` is this process, unless
            the engine is installed only for a worker.
    """
    from unisim.scene.compose import ComposedScene

    if num_envs > _MOST_ROWS:
        raise InvalidRequestError(
            f"A backend has at most {_MOST_ROWS:,} environments, not {num_envs:,}."
        )
    profile = get_profile(backend) if isinstance(backend, str) else backend
    if python is not None:
        profile = dataclasses.replace(profile, python=str(python))
    profile.require_installed()
    resolved = resolve_device(profile, device)
    if profile.in_process and profile.find_python() is not None:
        from unisim.backend.families.worker.served import ServedBackend

        adapter: Any = ServedBackend
    else:
        adapter = load_adapter(profile)
    composed = ComposedScene(scene, num_envs)
    return make_backend(adapter, composed, profile, resolved, num_threads or available_cores())


def load_adapter(profile: TensorPlatformProfile) -> Any:
    try:
        return pkgutil.resolve_name(profile.adapter)
    except (ImportError, AttributeError) as error:
        raise UnavailableError(
            f"Backend '{profile.name}' does not load: {error}. Try: {profile.install_hint}"
        ) from error


def make_backend(
    adapter: Any,
    scene: ComposedScene,
    profile: TensorPlatformProfile,
    device: torch.device,
    num_threads: int,
) -> SimBackend[Any]:
    """An instance of `adapter`, unless it contradicts its profile or cannot hold the scene."""
    with torch.inference_mode(False):
        made: SimBackend[Any] = adapter(scene, profile, device, num_threads)
    try:
        _check_profile(made)
        _check_scene(made)
    except UnisimError:
        made.close()
        raise
    return made


def _check_profile(backend: SimBackend[Any]) -> None:
    live, profile = backend.get_tensor_capabilities(), backend.profile
    for what, declared, listed in (
        ("data_plane", live.data_plane, profile.data_plane),
        ("torch_devices", live.torch_devices, profile.torch_devices),
        ("packed_reset", live.packed_reset, profile.packed),
    ):
        if declared != listed:
            raise InvalidRequestError(
                f"Backend '{profile.name}' declares {what}={declared}, but its profile says"
                f" {listed}. The adapter's author must make the two agree."
            )


def _check_scene(backend: SimBackend[Any]) -> None:
    declared, spec = backend.get_scene_capabilities(), backend.scene.spec
    if any(entity.variants for entity in spec.entities) and not declared.variants:
        raise backend.unsupported("entity variants")
    if spec.terrain is not None and spec.terrain.heights is not None and not declared.height_field:
        raise backend.unsupported("height-field terrain")
    if spec.terrain is not None and spec.terrain.boxes is not None and not declared.terrain_boxes:
        raise backend.unsupported("terrain of boxes")
    if spec.visual and not declared.rays:
        raise backend.unsupported("rays that see bodies, or cameras")
