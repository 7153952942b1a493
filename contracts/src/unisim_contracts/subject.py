"""The backend under test. Each scene is built once, on first use, and shared by the clauses."""

from __future__ import annotations

import contextlib
import dataclasses
import zlib
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch

from unisim import (
    FORCE_FIELDS,
    FRAME_FIELDS,
    MODEL_FIELDS,
    REQUIRED_FIELDS,
    SENSOR_PREFIX,
    STRUCTURE_FIELDS,
    TENDON_FIELDS,
    SceneSpec,
    SimBackend,
    TensorPlatformProfile,
    UnsupportedError,
    create_backend,
)
from unisim_contracts import scenes
from unisim_contracts.checks import EXACT, Tolerance, Values, Violation, expect_refusal
from unisim_contracts.rig import Rig

T = TypeVar("T")

REORDERED_SUMS = Tolerance(1e-3, 1e-2)
"""Between twin runs of an engine whose sums change order, which stiff contacts then amplify."""


class Lacks(Exception):
    """The backend does not declare what a clause needs, and was seen to refuse it."""


class Subject:
    """What a clause is given.

    Attributes:
        first_views: The entity scene's views before `materialize`, and just after it.
    """

    def __init__(
        self, profile: TensorPlatformProfile, device: torch.device, seed: int, quick: bool
    ) -> None:
        self.profile, self.device, self.seed, self.quick = profile, device, seed, quick
        self.first_views: tuple[Values, Values] = ({}, {})
        self._first_runs: dict[Rig, Values] = {}
        self._refusals: dict[str, str] = {}
        self._shared: dict[str, Any] = {}
        self._open = contextlib.ExitStack()

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator that does not depend on which other clauses ran."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def create(self, scene: SceneSpec) -> SimBackend[Any]:
        """A new backend that is not yet materialized, and is closed with the subject."""
        backend = create_backend(self.profile, scene, scenes.NUM_ROWS, device=self.device)
        return self._open.enter_context(backend)

    def close(self) -> None:
        self._open.close()

    def shared(self, name: str, make: Callable[[], T]) -> T:
        """The result of `make`, made once. A failure is kept too: a retry may take minutes."""
        if name not in self._shared:
            try:
                self._shared[name] = make()
            except Exception as error:
                self._shared[name] = error
        if isinstance(self._shared[name], Exception):
            raise self._shared[name]
        return self._shared[name]

    # Declarations.

    @cached_property
    def declared(self) -> SimBackend[Any]:
        """A backend to ask for declarations and refusals. It never loads its engine."""
        scene = scenes.entity_scene(None)
        sensors = [*scene.sensors, *scenes.probe_sensors()]
        return self.create(dataclasses.replace(scene, sensors=sensors))

    def require_field(self, field: str) -> None:
        """Raises `Lacks` unless `field` is declared in the randomization capabilities."""
        if not self.declared.get_dr_capabilities().fields.get(field):
            with expect_refusal(f"Declaring the undeclared '{field}'", UnsupportedError, field):
                self.declared.declare_model_fields([field], "reset")
            raise Lacks(f"'{field}' is not declared")

    def require_sensors(self, rig: Rig, *names: str) -> None:
        """Raises `Lacks` if one of the sensors was refused when the rig was built."""
        for name in names:
            if SENSOR_PREFIX + name not in rig.views:
                raise Lacks(self._refusals[name])

    def _without_refused_sensors(self, scene: SceneSpec) -> SceneSpec:
        """An engine may fail to load a model with a sensor that it lacks, bound or not."""
        probe, kept = self.create(scene), []
        declared = probe.get_scene_capabilities()
        for spec in scene.sensors:
            try:
                probe.bind_sensor_data([spec.name])
                kept.append(spec)
            except UnsupportedError as error:
                sensor = probe.info.sensor(spec.name)
                if (
                    sensor.kind in declared.sensor_kinds
                    and declared.contact_fields.issuperset(sensor.contact_fields)
                    and sensor.contact_reduce in (None, *declared.contact_reductions)
                ):
                    raise Violation(f"A declared sensor was refused: {error}") from error
                self._refusals[spec.name] = str(error)
        return dataclasses.replace(scene, sensors=kept)

    # Scenes.

    @property
    def entities(self) -> Rig:
        """The entity scene, with every view bound and every model field declared."""
        return self.shared("entities", self._first_entities)

    @property
    def second_entities(self) -> Rig:
        """Another backend like `entities`."""
        return self.shared("second entities", lambda: self._run_once(self.new_entities()))

    def new_entities(self, before_loading: Callable[[Rig], None] | None = None) -> Rig:
        """A backend of the entity scene that has never stepped."""
        capabilities = self.declared.get_scene_capabilities()
        scene = scenes.entity_scene(scenes.VARIANT_ASSIGNMENT if capabilities.variants else None)
        scene = dataclasses.replace(scene, sensors=self.declared.scene.spec.sensors)
        scene = self._without_refused_sensors(scene)
        rig = Rig(self.create(scene), (*MODEL_FIELDS, "push", "body_wrench"))
        rig.bind(*REQUIRED_FIELDS, *FRAME_FIELDS, *_sensor_keys(scene))
        rig.bind(*(field for field in FORCE_FIELDS if field in capabilities.fields))
        rig.bind("base:robot", *(f"world:{entity.name}" for entity in scene.entities))
        if before_loading is not None:
            before_loading(rig)
        rig.backend.materialize()
        return rig

    def _first_entities(self) -> Rig:
        before: Values = {}
        rig = self.new_entities(lambda rig: before.update(rig.read()))
        self.first_views = before, rig.read()
        return self._run_once(rig)

    def _run_once(self, rig: Rig) -> Rig:
        self._first_runs[rig] = rig.step(10)
        return rig

    @property
    def first_runs(self) -> tuple[Values, Values]:
        """Where two new backends were after the same ten steps, with bodies in contact."""
        return self._first_runs[self.entities], self._first_runs[self.second_entities]

    @property
    def repeats(self) -> bool:
        first, second = self.first_runs
        return all(np.array_equal(first[key], second[key]) for key in first)

    @property
    def twin_tolerance(self) -> Tolerance:
        """How far apart two runs may be that the contract says are the same."""
        return EXACT if self.repeats else REORDERED_SUMS

    @property
    def detailed(self) -> Rig:
        """The entity scene with each optional part that is declared, and its structure fields."""
        return self.shared("detailed", self._build_detailed)

    def _build_detailed(self) -> Rig:
        declared = self.declared.get_scene_capabilities()
        fields = {*declared.fields, *self.declared.get_dr_capabilities().fields}
        scene = scenes.detailed_scene(
            tendons=any(field.startswith("tendon_") for field in fields),
            pair="pair_friction" in fields,
            boxes=declared.terrain_boxes,
            visual=declared.rays,
        )
        rig = Rig(self.create(self._without_refused_sensors(scene)), STRUCTURE_FIELDS)
        rig.bind(*REQUIRED_FIELDS, *FRAME_FIELDS, *(f for f in TENDON_FIELDS if f in fields))
        rig.bind("sensor:gyro")  # It shows whether the engine, too, has turned a site.
        rig.backend.materialize()
        return rig

    @property
    def physics(self) -> Rig:
        """The physics scene. Its `late_` sensors and most of its fields are left unbound."""
        return self.shared("physics", self._build_physics)

    def _build_physics(self) -> Rig:
        fields = self.declared.get_scene_capabilities().contact_fields
        scene = self._without_refused_sensors(scenes.physics_scene(tuple(fields)))
        rig = Rig(self.create(scene), ("body_mass", "body_inertia"))
        rig.bind(*(key for key in _sensor_keys(scene) if "late_" not in key))
        if "stool_on_ground" in rig.info.sensors:
            rig.bind_record("stool_on_ground")
        rig.backend.materialize()
        return rig


def _sensor_keys(scene: SceneSpec) -> Iterable[str]:
    return (SENSOR_PREFIX + sensor.name for sensor in scene.sensors)
