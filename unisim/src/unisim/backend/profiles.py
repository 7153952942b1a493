"""The inventory of backends, readable with no engine installed."""

from __future__ import annotations

import importlib.metadata
import importlib.util
from dataclasses import dataclass

from unisim.backend.capabilities import DataPlane
from unisim.errors import InvalidRequestError, UnavailableError, suggest

ENTRY_POINT_GROUP = "unisim.backends"


@dataclass(frozen=True, kw_only=True)
class TensorPlatformProfile:
    """What is known of a backend before it is loaded."""

    name: str
    adapter: str
    """The `SimBackend` subclass, as `package.module:Class`."""
    data_plane: DataPlane
    torch_devices: tuple[str, ...]
    """Device types for training. ROCm builds of Torch call theirs `cuda` too."""
    debug_devices: tuple[str, ...] = ()
    """Device types that are used only when asked for by name."""
    in_process: bool = True
    packed: bool = True
    modules: tuple[str, ...] = ()
    """Top-level modules that must be importable."""
    distributions: tuple[str, ...] = ()
    """Distributions whose versions a run records."""
    platform_needs: str = ""
    install_hint: str = ""

    def is_installed(self) -> bool:
        """Whether the engine can be found. Nothing is imported."""
        return all(importlib.util.find_spec(module) is not None for module in self.modules)


def _device_engine(
    name: str, adapter: str, modules: tuple[str, ...], distributions: tuple[str, ...]
) -> TensorPlatformProfile:
    return TensorPlatformProfile(
        name=name,
        adapter=f"unisim.backend.{name}.adapter:{adapter}",
        data_plane=DataPlane.DEVICE_RESIDENT,
        torch_devices=("cuda",),
        debug_devices=("cpu",),
        modules=modules,
        distributions=distributions,
        platform_needs="an NVIDIA GPU",
        install_hint=f"pip install './unisim[{name}]', or make setup EXTRAS={name}",
    )


def _host_engine(
    name: str, adapter: str, module: str, distribution: str, needs: str = ""
) -> TensorPlatformProfile:
    return TensorPlatformProfile(
        name=name,
        adapter=f"unisim.backend.{name}.adapter:{adapter}",
        data_plane=DataPlane.HOST_BRIDGE,
        torch_devices=("cpu", "cuda"),
        modules=(module,),
        distributions=(distribution,),
        platform_needs=needs,
        install_hint=f"pip install './unisim[{name}]', or make setup EXTRAS={name}",
    )


def _isaac(name: str, adapter: str, needs: str) -> TensorPlatformProfile:
    return TensorPlatformProfile(
        name=name,
        adapter=f"unisim.backend.{name}.adapter:{adapter}",
        data_plane=DataPlane.HOST_BRIDGE,
        torch_devices=("cpu", "cuda"),
        in_process=False,
        modules=(name,),
        distributions=(name,),
        platform_needs=needs,
        install_hint=f"NVIDIA's installer, then set UNISIM_{name.upper()}_PYTHON to its Python",
    )


_BUILT_IN = (
    TensorPlatformProfile(
        name="mujoco",
        adapter="unisim.backend.mujoco.adapter:MujocoBackend",
        data_plane=DataPlane.HOST_BRIDGE,
        torch_devices=("cpu", "cuda"),
        modules=("mujoco",),
        distributions=("mujoco",),
        install_hint="pip install 'mujoco>=4.1,<4.2'",
    ),
    _device_engine(
        "mjwarp", "MjwarpBackend", ("mujoco_warp", "warp"), ("mujoco-warp", "warp-lang")
    ),
    _device_engine("genesis", "GenesisBackend", ("genesis",), ("genesis-world",)),
    _device_engine(
        "newton",
        "NewtonBackend",
        ("newton", "mujoco_warp", "warp"),
        ("newton", "mujoco-warp", "warp-lang"),
    ),
    _host_engine("motrix", "MotrixBackend", "motrixsim", "motrixsim"),
    _host_engine("drake", "DrakeBackend", "pydrake", "drake"),
    _host_engine("superdex", "SuperdexBackend", "superdex", "superdex-physics", "Python 3.12"),
    _isaac("isaacsim", "IsaacSimBackend", "an NVIDIA RTX GPU, and Isaac Sim 6 on Python 3.12"),
    _isaac("isaacgym", "IsaacGymBackend", "an NVIDIA GPU, and Isaac Gym Preview 4 on Python 3.8"),
)


def list_backends() -> tuple[str, ...]:
    """The names of the built-in backends, then of those that other packages register."""
    outside = sorted(importlib.metadata.entry_points(group=ENTRY_POINT_GROUP).names)
    return tuple(dict.fromkeys([*(profile.name for profile in _BUILT_IN), *outside]))


def get_profile(name: str) -> TensorPlatformProfile:
    """The profile of a backend, whether or not its engine is installed."""
    for profile in _BUILT_IN:
        if profile.name == name:
            return profile
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP, name=name):
        try:
            profile = entry.load()
        except Exception as error:
            raise UnavailableError(
                f"Backend '{name}' is registered as '{entry.value}', which does not load: {error}"
            ) from error
        if not isinstance(profile, TensorPlatformProfile) or profile.name != name:
            raise InvalidRequestError(
                f"The entry point '{entry.value}' must be a TensorPlatformProfile named '{name}'."
            )
        return profile
    raise InvalidRequestError(f"There is no backend '{name}'. {suggest(name, list_backends())}")
