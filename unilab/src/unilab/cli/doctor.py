"""`unilab doctor`."""

from __future__ import annotations

import argparse
import importlib.metadata
import platform
from collections.abc import Iterator

import torch

import unisim
from unilab.cli.common import print_table

Finding = tuple[str, str, str]
"""A status, a subject, and its version or its fix."""

_PACKAGES = ("unilab", "unisim-core", "torch", "rsl-rl-lib", "hydra-core", "viser", "onnx")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    """Fails only if something that the default install needs is broken."""
    findings = [*_packages(), *_devices(), *_backends(), _training(), _video()]
    print_table(findings)
    return int(any(status == "BROKEN" for status, _, _ in findings))


def _version(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def _packages() -> Iterator[Finding]:
    yield "ok", "python", platform.python_version()
    for name in _PACKAGES:
        version = _version(name)
        yield ("ok", name, version) if version else ("BROKEN", name, "missing: run 'make setup'")


def _devices() -> Iterator[Finding]:
    yield "ok", "cpu", f"{unisim.available_cores()} cores"
    for index in range(torch.cuda.device_count()):
        yield "ok", f"cuda:{index}", torch.cuda.get_device_name(index)
    if torch.backends.mps.is_available():
        yield "ok", "mps", "use it with training.device=mps"
    elif not torch.cuda.is_available():
        built = torch.version.cuda or torch.version.hip
        fix = (
            "see that nvidia-smi shows driver 580 or later"
            if built
            else "install a CUDA build of Torch"
        )
        yield "absent", "gpu", f"training uses the CPU; if this machine has a GPU, {fix}"


def _backends() -> Iterator[Finding]:
    for name in unisim.list_backends():
        try:
            profile = unisim.get_profile(name)
            profile.require_installed()
        except unisim.UnisimError as error:
            yield "absent", name, str(error).removeprefix(f"Backend '{name}' is ")
            continue
        python = profile.find_python()
        versions = ", ".join(map(" ".join, profile.versions().items())) or "installed"
        versions += f", in a worker ({python})" if python else ""
        if "cpu" in profile.torch_devices:
            yield "ok", name, versions
        elif torch.cuda.is_available():
            try:
                profile.require_gpu()
                yield "ok", name, versions
            except unisim.UnisimError as error:
                yield "limited", name, f"{versions}; {error}"
        else:
            debug = "; to test without, add sim.device=cpu" * ("cpu" in profile.debug_devices)
            yield "limited", name, f"{versions}; training needs {profile.platform_needs}{debug}"


def _training() -> Finding:
    from unilab.envs import make_manager_based_rl_env
    from unilab.runs.compose import load_task

    try:
        cfg = load_task("cartpole", ["env.scene.num_envs=2", "training.device=cpu"])
        with make_manager_based_rl_env(cfg) as env:
            env.reset()
            env.step(torch.zeros(2, 1))
    except Exception as error:
        return "BROKEN", "physics", f"{error} Reinstall with 'make setup'."
    return "ok", "physics", "cart-pole steps on mujoco"


def _video() -> Finding:
    try:
        return "ok", "video", f"OpenGL through {unisim.find_gl_backend()}"
    except (unisim.UnisimError, ImportError) as error:
        return "absent", "video", str(error)
