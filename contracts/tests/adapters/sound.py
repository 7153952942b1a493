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


class KeepsTracesOfRandomization(MujocoBackend):
    """Any write of mass or inertia shifts later steps a little. Only inertia is declared to."""

    traces = 0

    def get_dr_capabilities(self):
        declared = super().get_dr_capabilities()
        return dataclasses.replace(declared, inexact=frozenset({"body_inertia"}))

    def _write(self, field, rows, values):
        if field in ("body_mass", "body_inertia") and self.has_stepped:
            self.traces += 1
        super()._write(field, rows, values)

    def _advance(self, substeps, last):
        self._batch.bind("qvel")[...] += 1e-6 * self.traces
        super()._advance(substeps, last)
