"""The stored result of a whole run: a versioned JSON file."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import torch

from unisim import InvalidRequestError, UnsupportedError
from unisim_contracts.runner import Outcome
from unisim_contracts.scenes import physics_scene
from unisim_contracts.subject import Subject

FORMAT_VERSION = 1

Result: TypeAlias = dict[str, Any]

_KEYS = ("backend", "device", "device_name", "seed", "quick", "versions", "declarations", "clauses")


def make_result(subject: Subject, outcomes: Iterable[Outcome]) -> Result:
    """It holds no time or path, so that the same run gives the same file."""
    device, profile = subject.device, subject.profile
    return {
        "format_version": FORMAT_VERSION,
        "backend": profile.name,
        "device": device.type,
        "device_name": torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU",
        "seed": subject.seed,
        "quick": subject.quick,
        "versions": profile.versions(),
        "declarations": _declarations(subject),
        "clauses": {o.clause: {"status": o.status.value, "note": o.note} for o in outcomes},
    }


def _declarations(subject: Subject) -> dict[str, Any]:
    backend = subject.declared
    scene, sensors = backend.get_scene_capabilities(), {}
    for probe in (backend, subject.create(physics_scene())):
        for sensor in probe.info.sensors.values():
            if sensor.kind in scene.sensor_kinds:
                sensors[sensor.kind] = "engine"
                continue
            try:
                probe.bind_sensor_data([sensor.name])
                sensors.setdefault(sensor.kind, "derived")
            except UnsupportedError:
                sensors[sensor.kind] = "refused"
    return {
        "fields": sorted(scene.fields),
        "contact_fields": sorted(scene.contact_fields),
        "sensors": dict(sorted(sensors.items())),
        "unchecked_sensors": sorted(scene.sensor_kinds - sensors.keys()),
        "play": dataclasses.asdict(backend.get_play_capabilities()),
    }


def write_atomically(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_text(text, encoding="utf-8")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidRequestError(f"Cannot write '{path}': {error.strerror}.") from None


def save_result(path: Path, result: Result) -> None:
    write_atomically(path, json.dumps(result, indent=1) + "\n")


def load_result(path: Path) -> Result:
    fix = "Write it with: unisim-conformance --backend NAME --json FILE"
    try:
        result = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InvalidRequestError(f"Cannot read the result '{path}': {error}. {fix}") from None
    if (
        not isinstance(result, dict)
        or result.get("format_version") != FORMAT_VERSION
        or any(key not in result for key in _KEYS)
    ):
        raise InvalidRequestError(f"'{path}' is not a result of format {FORMAT_VERSION}. {fix}")
    return result


def disagreements(fresh: Result, stored: Result) -> list[str]:
    """How a run differs from a stored one, in the clauses that it ran. Versions may differ."""
    pairs = [(key, fresh[key], stored[key]) for key in ("backend", "device")]
    for group in ("declarations", "clauses"):
        pairs += [(key, value, stored[group].get(key)) for key, value in fresh[group].items()]
    return [f"{key}: stored {old}, now {new}" for key, new, old in pairs if new != old]
