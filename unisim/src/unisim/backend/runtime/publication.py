"""The fields that callers have bound, and how each is filled."""

from __future__ import annotations

import torch
from torch import Tensor

from unisim.backend.fields import (
    ALL_MODEL_FIELDS,
    FORCE_FIELDS,
    INPUT_FIELDS,
    REQUIRED_FIELDS,
    SENSOR_PREFIX,
    TENDON_FIELDS,
)
from unisim.backend.runtime.derived import FRAME_FIELDS, Recipe, frame_recipe
from unisim.backend.runtime.derived_sensors import sensor_recipe
from unisim.backend.runtime.reader import BackendReader
from unisim.errors import InvalidRequestError, suggest


class Publication:
    """The table of bound views. What nobody has bound is never read or computed."""

    def __init__(self) -> None:
        self.views: dict[str, Tensor] = {}
        """Every bound field."""
        self.native: dict[str, Tensor] = {}
        """Those that the adapter reads from its engine."""
        self.forces: set[str] = set()
        """Those native fields that report the last substep."""
        self.records: dict[tuple[tuple[str, ...], int], Tensor] = {}
        """Sensor fields that are kept for each substep, by fields and count of substeps."""
        self._recipes: list[tuple[Tensor, Recipe]] = []

    def add_derived(self, key: str, recipe: Recipe) -> Tensor:
        """Binds a field that is computed from others. Recipes run in the order of binding."""
        view = self.views[key] = recipe().clone(memory_format=torch.contiguous_format)
        self._recipes.append((view, recipe))
        return view

    def derive(self) -> None:
        for view, recipe in self._recipes:
            view.copy_(recipe())


def reads_forces(backend: BackendReader, field: str) -> bool:
    """Whether `field` reports the last substep, not the state after it."""
    if field.startswith(SENSOR_PREFIX):
        return backend.info.sensor(field.removeprefix(SENSOR_PREFIX)).reads_forces
    return field in FORCE_FIELDS


def find_recipe(backend: BackendReader, field: str) -> Recipe | None:
    """How to derive `field`, or `None` if the adapter reads it. Raises if neither can."""
    declared = backend.get_scene_capabilities()
    if field in REQUIRED_FIELDS or field in declared.fields:
        return None
    if field in FRAME_FIELDS:
        return frame_recipe(backend, field)
    if field in FORCE_FIELDS or field in TENDON_FIELDS:
        raise backend.unsupported(f"the field '{field}'")
    if not field.startswith(SENSOR_PREFIX):
        known: tuple[str, ...] = (*REQUIRED_FIELDS, *FORCE_FIELDS, *FRAME_FIELDS, *TENDON_FIELDS)
        known += (*INPUT_FIELDS, *ALL_MODEL_FIELDS)
        raise InvalidRequestError(f"There is no field '{field}'. {suggest(field, known)}")

    sensor = backend.info.sensor(field.removeprefix(SENSOR_PREFIX))
    if sensor.kind not in declared.sensor_kinds:
        recipe = sensor_recipe(backend, sensor)
        if recipe is None:
            raise backend.unsupported(f"{sensor.kind} sensors, such as '{sensor.name}'")
        return recipe
    if sensor.kind == "contact":
        lacking = [name for name in sensor.contact_fields if name not in declared.contact_fields]
        if sensor.contact_reduce not in declared.contact_reductions:
            lacking.append(f"reduce={sensor.contact_reduce}")
        if lacking:
            raise backend.unsupported(f"{', '.join(lacking)} in contact sensor '{sensor.name}'")
    return None
