"""Short summaries of a config, a file or a model, which tell whether it has changed."""

from __future__ import annotations

import hashlib
import json
from typing import Any

import unisim

Description = dict[str, dict[str, str]]
"""The value of each attribute of each part of a model."""

_PARTS = {
    "body": "bodies",
    "frame": "frames",
    "joint": "joints",
    "geom": "geoms",
    "site": "sites",
    "actuator": "actuators",
    "tendon": "tendons",
    "equality": "equalities",
    "pair": "pairs",
    "exclude": "excludes",
    "sensor": "sensors",
    "keyframe": "keys",
    "mesh": "meshes",
    "height field": "hfields",
}
_IGNORED = {"id", "info", "signature", "authored", "compiler", "rgba", "material"}
"""MuJoCo's own bookkeeping, and colours."""
_LONGEST_VALUE = 120


def digest(data: Any) -> str:
    """Of bytes, or of what JSON can hold."""
    content = data if isinstance(data, bytes) else json.dumps(data).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def scene_fingerprint(scene: unisim.SceneInfo) -> str:
    """Changes with the scene's names, masses, limits, gains and default pose."""
    facts = (
        [(body.name, body.parent, f"{body.mass:.6g}") for body in scene.bodies],
        [(j.name, [f"{x:.6g}" for x in (*j.limits, *j.default_pos)]) for j in scene.joints],
        [
            (a.name, a.kind, a.joint, f"{a.stiffness:.6g}", f"{a.damping:.6g}")
            for a in scene.actuators
        ],
        [geom.name for geom in scene.geoms],
    )
    return digest(facts)


def describe_model(spec: Any) -> Description:
    """All that a `mujoco.MjSpec` from `unisim.load_model` says of physics."""
    assets = spec.assets
    described = {"the compiler": _attributes(spec.compiler)}
    for kind, collection in _PARTS.items():
        for index, part in enumerate(getattr(spec, collection)):
            attributes = _attributes(part)
            if attributes.get("file"):
                attributes["file"] = digest(assets[part.file])
            described[f"{kind} '{part.name}'" if part.name else f"{kind} {index}"] = attributes
    return described


def model_changes(before: Description, after: Description) -> list[str]:
    """Attributes that only one side has come from another version of MuJoCo, and are left out."""
    changes = [f"{part} is gone" for part in before if part not in after]
    changes += [f"{part} is new" for part in after if part not in before]
    for part, attributes in before.items():
        for key, old in attributes.items():
            if (new := after.get(part, {}).get(key, old)) != old:
                changes.append(f"the {key} of {part} was {old or 'unset'}, and is {new or 'unset'}")
    return changes


def _attributes(part: Any) -> dict[str, str]:
    found = {}
    for key, member in vars(type(part)).items():
        if not isinstance(member, property) or key in _IGNORED:
            continue
        value = getattr(part, key)
        if key in ("alt", "ialt"):  # An orientation that is not given as a quaternion.
            found.update({f"{key}.{name}": text for name, text in _attributes(value).items()})
        elif key == "parent":
            found[key] = getattr(value, "name", "")
        elif not isinstance(value, list | None) and not type(value).__name__.startswith("Mjs"):
            text = _text(value)
            found[key] = text if len(text) <= _LONGEST_VALUE else digest(text)
    return found


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{round(value, 12) + 0:.7g}"  # Another machine may compute the last digits apart.
    if isinstance(value, str | int):
        return str(value)
    if hasattr(value, "__len__"):
        return " ".join(map(_text, value.tolist() if hasattr(value, "tolist") else value))
    return str(getattr(value, "name", ""))
