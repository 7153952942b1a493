"""MuJoCo, changed in the ways that a crosscheck must notice."""

import dataclasses
import os
import resource
import sys

import unisim
from unisim.backend.mujoco.adapter import MujocoBackend


class Sluggish(MujocoBackend):
    """Its actuators get a fifth of their controls."""

    def step(self, ctrl, substeps=1):
        super().step(ctrl * 0.2, substeps)


class FixedMass(MujocoBackend):
    def get_dr_capabilities(self):
        fields = dict(super().get_dr_capabilities().fields)
        del fields["body_mass"]
        return unisim.DomainRandomizationCapabilities(fields=fields)


class Refuses(MujocoBackend):
    def _load(self):
        raise self.unsupported("poles")


class Aborts(MujocoBackend):
    def _advance(self, substeps, last):
        print("solver: assertion failed", file=sys.stderr, flush=True)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.abort()


class Panic(BaseException):
    pass


class Panics(MujocoBackend):
    def _advance(self, substeps, last):
        raise Panic("index out of bounds")


def _profile(name, adapter=MujocoBackend, **changes):
    adapter = f"{adapter.__module__}:{adapter.__name__}"
    return dataclasses.replace(unisim.get_profile("mujoco"), name=name, adapter=adapter, **changes)


twin = _profile("twin")
sluggish = _profile("sluggish", Sluggish)
fixed_mass = _profile("fixed_mass", FixedMass)
refuses = _profile("refuses", Refuses)
aborts = _profile("aborts", Aborts)
panics = _profile("panics", Panics)
missing = _profile("missing", modules=("no_such_engine",), install_hint="pip install it")
gpu_only = _profile(
    "gpu_only", torch_devices=("cuda",), debug_devices=("cpu",), platform_needs="a GPU"
)
NAMES = ("twin", "sluggish", "fixed_mass", "refuses", "aborts", "panics", "missing", "gpu_only")
