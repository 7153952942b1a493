"""Adapters that keep the contract, but declare less than the MuJoCo adapter or promise less."""

import dataclasses

from gallery import AddsUnseededNoise

from unisim import (
    MODEL_FIELDS,
    DomainRandomizationCapabilities,
    PlayCapabilities,
    SceneCapabilities,
)
from unisim.backend.mujoco.adapter import MujocoBackend


class DeclaresNothing(MujocoBackend):
    def get_tensor_capabilities(self):
        declared = super().get_tensor_capabilities()
        return dataclasses.replace(declared, packed_reset_mocap=False, selected_reset=False)

    def get_dr_capabilities(self):
        return DomainRandomizationCapabilities(fields={})

    def get_scene_capabilities(self):
        return SceneCapabilities(fields=frozenset(), sensor_kinds=frozenset())

    def get_play_capabilities(self):
        return PlayCapabilities(state_playback=False)


class DeclaresSome(MujocoBackend):
    def get_tensor_capabilities(self):
        return dataclasses.replace(super().get_tensor_capabilities(), forces_after_reset=False)

    def get_dr_capabilities(self):
        fields = dict.fromkeys(MODEL_FIELDS, frozenset({"init", "reset"}))
        return DomainRandomizationCapabilities(fields=fields | {"gravity": frozenset({"init"})})

    def get_scene_capabilities(self):
        return dataclasses.replace(
            super().get_scene_capabilities(),
            contact_fields=frozenset({"found", "force"}),
            contact_reductions=frozenset({"netforce", "none"}),
            variants=False,
        )


class RoundsDifferentlyEachRun(AddsUnseededNoise):
    """As an engine on a GPU does, whose sums change order."""

    scale = 1e-7
