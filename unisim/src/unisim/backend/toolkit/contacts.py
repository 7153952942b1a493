"""MuJoCo's contact sensors, from the list of contacts that any engine keeps.

Every shape is fixed, so nothing here waits for the device.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from unisim.backend.runtime.reader import BackendReader
from unisim.math import constant, cross
from unisim.scene.declarations import CONTACT_FIELDS, ObjectRef
from unisim.scene.info import SensorInfo


@dataclass(frozen=True, kw_only=True, eq=False)
class ContactList:
    """One substep's contacts, in `K >= 1` slots for each environment. Make one each substep.

    Vectors are `(num_envs, K, 3)`, in the world frame. The two geoms may come in either order.
    """

    geoms: Tensor
    """`(num_envs, K, 2)`, in the scene's order. A slot with -1 is empty, whatever else it holds."""
    pos: Tensor
    normal: Tensor
    """Points from the first geom to the second."""
    force: Tensor
    """What the first geom exerts on the second."""
    dist: Tensor
    """`(num_envs, K)`, negative where they overlap."""
    torque: Tensor | None = None
    """Of torsional and rolling friction, signed like `force`."""

    @functools.cached_property
    def _pair(self) -> tuple[Tensor, ...]:
        return self.geoms.long().unbind(-1)

    @functools.cached_property
    def _force(self) -> Tensor:
        return self._only_filled(self.force)

    def _only_filled(self, vectors: Tensor) -> Tensor:
        return vectors.masked_fill(self.geoms[..., :1] < 0, 0)


class ContactSensor:
    """Reads one contact sensor of the scene from a `ContactList`."""

    def __init__(
        self, backend: BackendReader, sensor: SensorInfo, device: torch.device | None = None
    ) -> None:
        device = device or backend.device
        model, self._sensor = backend.scene.model, sensor
        index = model.sensor(sensor.name).id
        primary = matched_geoms(backend, sensor, sensor.obj, model.sensor_objid[index])
        secondary = matched_geoms(backend, sensor, sensor.ref, model.sensor_refid[index])
        # MuJoCo lists a pair by geom type, then by number. That order decides the sign of the
        # tangent, and which way the normal points when either geom could be the primary.
        rank = model.geom_type.astype(np.int64) * model.ngeom + np.arange(model.ngeom)
        order = np.sign(rank - rank[:, None])
        forward = primary[:, None] & secondary
        sign = np.where(forward & forward.T, order, forward.astype(int) - forward.T)
        # The last row and column serve the -1 of an empty slot.
        self._sign, self._order = (
            torch.tensor(np.pad(table, (0, 1)), dtype=torch.float32, device=device)
            for table in (sign, order)
        )

    def read(self, contacts: ContactList) -> Tensor:
        """`(num_envs, width)`, laid out as in MuJoCo's `sensordata`."""
        sensor, sign = self._sensor, self._sign[contacts._pair]
        found = sign.abs().sum(1, keepdim=True)
        if sensor.contact_reduce == "netforce":
            slots = self._net(contacts, sign, found)
        else:
            slots = self._each(contacts, sign, found).flatten(1)
        missing = sensor.width - slots.shape[1]
        return torch.nn.functional.pad(slots, (0, missing)) if missing else slots

    def _net(self, contacts: ContactList, sign: Tensor, found: Tensor) -> Tensor:
        fields, weights = self._sensor.contact_fields, sign.unsqueeze(1)
        values = {"found": found}
        if "force" in fields:
            values["force"] = (weights @ contacts._force).squeeze(1)
        if "pos" in fields or "torque" in fields:
            pos = contacts._only_filled(contacts.pos)
            size = weights.abs() * contacts._force.norm(dim=-1).unsqueeze(1)
            centre = size @ pos / size.sum(-1, keepdim=True).clamp(min=1e-15)
            torque = cross(pos - centre, contacts._force)
            if contacts.torque is not None:
                torque = torque + contacts._only_filled(contacts.torque)
            values["pos"], values["torque"] = centre.squeeze(1), (weights @ torque).squeeze(1)
        # The sum is written in the world's axes, so those are its frame.
        for name, fixed in (("dist", (0.0,)), ("normal", _X), ("tangent", _Y)):
            if name in fields:
                values[name] = constant(fixed, found.device) * (found > 0)
        return torch.cat([values[name] for name in fields], dim=-1)

    def _each(self, contacts: ContactList, sign: Tensor, found: Tensor) -> Tensor:
        sensor = self._sensor
        if sensor.contact_reduce == "none":
            key = torch.zeros_like(sign)
        elif sensor.contact_reduce == "mindist":
            key = contacts.dist
        else:
            key = -contacts._force.square().sum(-1)
        chosen = key.masked_fill(sign == 0, torch.inf).argsort(dim=1, stable=True)
        chosen = chosen[:, : sensor.contact_slots, None]

        def pick(values: Tensor) -> Tensor:
            values = values if values.ndim == 3 else values.unsqueeze(-1)
            return values.gather(1, chosen.expand(-1, -1, values.shape[-1]))

        sign = pick(sign)
        values = {"found": found.unsqueeze(1).expand_as(sign)}
        for name in {"dist", "pos"}.intersection(sensor.contact_fields):
            values[name] = pick(getattr(contacts, name))
        if not {"force", "torque", "normal", "tangent"}.isdisjoint(sensor.contact_fields):
            normal = sign * pick(contacts.normal)
            tangent = sign * pick(self._order[contacts._pair]) * _tangent(normal)
            frame = torch.stack([normal, tangent, cross(normal, tangent)], dim=-2)
            values["normal"], values["tangent"] = normal, tangent
            for name, vectors in (("force", contacts.force), ("torque", contacts.torque)):
                if vectors is None:
                    values[name] = torch.zeros_like(normal)
                elif name in sensor.contact_fields:
                    values[name] = (frame * (sign * pick(vectors)).unsqueeze(-2)).sum(-1)
        slots = torch.cat([values[f] for f in CONTACT_FIELDS if f in sensor.contact_fields], dim=-1)
        return slots.masked_fill(sign == 0, 0)


_X, _Y, _Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


def _tangent(normal: Tensor) -> Tensor:
    """MuJoCo's choice: the y axis, or z where the normal is near y, made square to the normal."""
    y, z = constant(_Y, normal.device), constant(_Z, normal.device)
    axis = torch.where(normal[..., 1:2].abs() < 0.5, y, z)
    return torch.nn.functional.normalize(axis - normal * (axis * normal).sum(-1, True), dim=-1)


def matched_geoms(
    backend: BackendReader, sensor: SensorInfo, ref: ObjectRef | None, index: int
) -> np.ndarray:
    """A mask of the geoms that belong to one side of a sensor."""
    model = backend.scene.model
    if ref is None:
        return np.ones(model.ngeom, bool)
    if ref.type == "geom":
        return np.arange(model.ngeom) == index
    if ref.type not in ("body", "subtree"):
        raise backend.unsupported(f"contact sensor '{sensor.name}', which matches by {ref.type}")
    inside = np.arange(model.nbody) == index
    if ref.type == "subtree":
        for body in range(index + 1, model.nbody):
            inside[body] = inside[model.body_parentid[body]]
    return inside[model.geom_bodyid]
