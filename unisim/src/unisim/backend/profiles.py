"""The inventory of backends, readable with no engine installed."""

from __future__ import annotations

import dataclasses
import importlib.metadata
import importlib.util
import os
import pkgutil
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from unisim.backend.capabilities import DataPlane
from unisim.errors import InvalidRequestError, UnavailableError, suggest
from unisim.interpreters import survey

ENTRY_POINT_GROUP = "unisim.backends"

_ONLY_IN_MUJOCO_SOLVERS = ("integrator", "ls_iterations", "cone", "impratio", "njmax", "nccdmax")
_EVERY_SOLVER_OPTION = (*_ONLY_IN_MUJOCO_SOLVERS, "iterations", "nconmax")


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
    """False if the engine always runs in a worker. `find_python` says where it runs here."""
    packed: bool = True
    modules: tuple[str, ...] = ()
    """Top-level modules that must be importable."""
    distributions: tuple[str, ...] = ()
    """Distributions whose versions a run records."""
    platform_needs: str = ""
    install_hint: str = ""
    unused_options: tuple[str, ...] = ()
    """The fields of `SimOptions` that the engine's solver has no counterpart for."""
    python: str | None = None
    """An interpreter that the caller chose, to run the engine in a worker."""
    needs_gpu: bool = False
    """Whether a host bridge's engine is made for a GPU, though its state crosses the host."""
    takes_first_gpu: bool = False
    """Whether the engine can use only the first of the GPUs that its process sees."""
    gpu_check: str | None = None
    """A function as `package.module:name`, which raises if the engine cannot use a GPU's index."""

    def find_python(self) -> Path | None:
        """The interpreter of the engine's worker, or `None` if it would run in this process."""
        if self.python is not None:
            return _interpreter(self.python)
        if self.in_process and self._is_importable():
            return None
        if named := os.environ.get(f"UNISIM_{re.sub(r'[^A-Z0-9]', '_', self.name.upper())}_PYTHON"):
            return _interpreter(named)
        made = Path(sys.prefix, "workers", self.name, "bin", "python")
        if made.exists():
            return made
        return Path(sys.executable) if self._is_importable() else None

    def is_installed(self) -> bool:
        """Whether the engine can be found, here or by its worker. Nothing is imported."""
        python = self.find_python()
        try:
            return self._is_importable() if python is None else self._survey(python)[0]
        except UnavailableError:
            return False

    def require_installed(self) -> None:
        """Raises `UnavailableError`, with the cause and the fix, unless `is_installed`."""
        if self.is_installed():
            return
        where = ""
        if python := self.find_python():
            where = f" for '{python}' (Python {self._survey(python)[1]['worker_python']})"
        needs = f" It needs {self.platform_needs}." if self.platform_needs else ""
        raise UnavailableError(
            f"Backend '{self.name}' is not installed{where}.{needs} Install it with:"
            f" {self.install_hint}"
        )

    def require_gpu(self, index: int = 0) -> None:
        """Raises `UnavailableError` if the engine cannot use this GPU, although Torch sees it."""
        if self.gpu_check is not None and self.find_python() is None:
            pkgutil.resolve_name(self.gpu_check)(index)

    def versions(self) -> dict[str, str]:
        """The version of each of `distributions` where the engine runs, and `worker_python`."""
        python = self.find_python()
        if python is not None:
            return dict(self._survey(python)[1])
        return {name: _version(name) for name in self.distributions}

    def _is_importable(self) -> bool:
        return all(importlib.util.find_spec(module) is not None for module in self.modules)

    def _survey(self, python: Path) -> tuple[bool, dict[str, str]]:
        return survey(python, tuple(self.modules), tuple(self.distributions))


def _interpreter(name: str) -> Path:
    """Links are not followed, since a virtual environment's Python is one."""
    return Path(shutil.which(name) or name).expanduser().absolute()


def _version(distribution: str) -> str:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


def _device_engine(
    name: str,
    adapter: str,
    modules: tuple[str, ...],
    distributions: tuple[str, ...],
    unused_options: tuple[str, ...] = (),
    takes_first_gpu: bool = False,
) -> TensorPlatformProfile:
    on_warp = "warp" in modules
    return TensorPlatformProfile(
        name=name,
        adapter=f"unisim.backend.{name}.adapter:{adapter}",
        data_plane=DataPlane.DEVICE_RESIDENT,
        torch_devices=("cuda",),
        debug_devices=("cpu",),
        modules=modules,
        distributions=distributions,
        unused_options=unused_options,
        platform_needs="an NVIDIA GPU, with driver 580 or later",
        takes_first_gpu=takes_first_gpu,
        gpu_check="unisim.backend.families.warp.graphs:require_gpu" if on_warp else None,
        install_hint=f"pip install './unisim[{name}]', or make setup EXTRAS={name}",
    )


def _host_engine(
    name: str,
    adapter: str,
    modules: tuple[str, ...],
    distribution: str,
    unused_options: tuple[str, ...],
    needs: str = "",
) -> TensorPlatformProfile:
    return TensorPlatformProfile(
        name=name,
        adapter=f"unisim.backend.{name}.adapter:{adapter}",
        data_plane=DataPlane.HOST_BRIDGE,
        torch_devices=("cpu", "cuda"),
        modules=modules,
        distributions=(distribution,),
        platform_needs=needs,
        unused_options=unused_options,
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
        unused_options=_ONLY_IN_MUJOCO_SOLVERS,
        needs_gpu=True,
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
        unused_options=("nccdmax",),
        install_hint="pip install 'mujoco>=4.1,<4.2'",
    ),
    _device_engine(
        "mjwarp", "MjwarpBackend", ("mujoco_warp", "warp"), ("mujoco-warp", "warp-lang")
    ),
    _device_engine(
        "genesis",
        "GenesisBackend",
        ("genesis",),
        ("genesis-world",),
        ("njmax", "nccdmax"),
        takes_first_gpu=True,
    ),
    _device_engine(
        "newton",
        "NewtonBackend",
        ("newton", "mujoco_warp", "warp"),
        ("newton", "mujoco-warp", "warp-lang"),
    ),
    _host_engine("motrix", "MotrixBackend", ("motrixsim",), "motrixsim", _ONLY_IN_MUJOCO_SOLVERS),
    _host_engine(
        "drake", "DrakeBackend", ("pydrake",), "drake", _EVERY_SOLVER_OPTION, "Linux on x86-64"
    ),
    _host_engine(
        "superdex",
        "SuperdexBackend",
        ("superdex", "superdex_physics_fp64"),
        "superdex-physics",
        _EVERY_SOLVER_OPTION,
        "Python 3.12, on macOS or on Linux on x86-64",
    ),
    TensorPlatformProfile(
        name="ovphysx",
        adapter="unisim.backend.ovphysx.adapter:OvphysxBackend",
        data_plane=DataPlane.HOST_BRIDGE,
        torch_devices=("cpu", "cuda"),
        in_process=False,
        modules=("ovphysx", "physx_usd_schemas", "newton_usd_schemas"),
        distributions=("ovphysx",),
        platform_needs="Linux with glibc 2.35, and NVIDIA's Omniverse terms",
        unused_options=_ONLY_IN_MUJOCO_SOLVERS,
        install_hint=(
            "make setup EXTRAS=ovphysx, which accepts NVIDIA's Omniverse terms, or set"
            " UNISIM_OVPHYSX_PYTHON to a Python that has it"
        ),
    ),
    _isaac("isaacsim", "IsaacSimBackend", "an NVIDIA RTX GPU, and Isaac Sim 6 on Python 3.12"),
    _isaac("isaacgym", "IsaacGymBackend", "an NVIDIA GPU, and Isaac Gym Preview 4 on Python 3.8"),
)


def list_backends() -> tuple[str, ...]:
    """The names of the built-in backends, then of those that other packages register."""
    outside = sorted(importlib.metadata.entry_points(group=ENTRY_POINT_GROUP).names)
    return tuple(dict.fromkeys([*(profile.name for profile in _BUILT_IN), *outside]))


def get_profile(name: str, python: str | Path | None = None) -> TensorPlatformProfile:
    """The profile of a backend, installed or not. With `python`, a worker there runs the engine."""
    if python is not None:
        return dataclasses.replace(get_profile(name), python=str(python))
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
