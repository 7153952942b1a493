"""What can be wrong with the values of a transaction."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor

from unisim.backend.fields import MODEL_FIELDS
from unisim.backend.runtime.reader import BackendReader
from unisim.backend.runtime.staging import Write

if TYPE_CHECKING:
    from unisim.scene.info import SceneInfo

_LARGEST = float(np.finfo(np.float32).max)
_NON_NEGATIVE = frozenset(MODEL_FIELDS) - {"body_ipos", "actuator_forcerange", "gravity"} | {
    *("geom_size", "jnt_stiffness", "pair_friction", "cam_fovy"),
    *("tendon_armature", "tendon_damping", "tendon_frictionloss", "tendon_stiffness"),
}
_TURNS = ("body_local_quat", "body_iquat", "geom_local_quat", "site_local_quat", "cam_quat")


def faults_on_device(backend: BackendReader, writes: Mapping[str, Write]) -> dict[str, Tensor]:
    """Whether each thing is wrong, without waiting. What was not written is sound, and read too."""
    faults: dict[str, Tensor] = {}
    for field, write in writes.items():
        if write.values.numel():
            faults.update(_faults(backend.info, field, write.values, backend.get_default(field)))
    return faults


def faults_on_host(backend: BackendReader, writes: Mapping[str, Write]) -> dict[str, bool]:
    """The same for tensors on the CPU, from the written environments alone."""
    faults: dict[str, bool] = {}
    with np.errstate(all="ignore"):
        for field, write in writes.items():
            mask, staged = write.arrays()
            rows = mask.nonzero()[0]
            values = staged[rows]
            default = backend.get_default(field).numpy()[rows] if field in _NON_NEGATIVE else None
            if values.size:
                faults.update(_faults(backend.info, field, values, default))
    return faults


def _faults(info: SceneInfo, field: str, values: Any, default: Any) -> Iterator[tuple[str, Any]]:
    """Written for tensors and arrays alike."""
    yield f"'{field}' is not finite", ~(abs(values).max() <= _LARGEST)
    if field in _NON_NEGATIVE:
        # Written as a comparison with the default, which a muscle's bias makes negative.
        yield f"'{field}' is negative", ((values < 0) & (default >= 0)).any()
        if field in ("body_mass", "body_inertia", "geom_size", "cam_fovy"):
            yield f"'{field}' is zero", ((values == 0) & (default > 0)).any()
    elif field in ("actuator_forcerange", "jnt_range"):
        yield f"'{field}' is an empty range", (values[..., 0] > values[..., 1]).any()
    elif field in _TURNS:
        yield f"'{field}' is not of unit length", _off_unit(values)
    elif field in ("geom_matid", "mat_texid"):
        count = len(info.materials if field == "geom_matid" else info.textures)
        is_id = (values >= -1) & (values < count) & (values % 1 == 0)
        yield f"'{field}' is neither an id nor -1", ~is_id.all()
    elif field == "mocap_quat":
        yield "a mocap quaternion is not of unit length", _off_unit(values)
    elif field == "qpos":
        for entity in info.entities.values():
            if entity.mobility == "floating":
                message = f"the root quaternion of '{entity.name}' is not of unit length"
                last = entity.root_qpos.stop
                yield message, _off_unit(values[:, last - 4 : last])


def _off_unit(quat: Any) -> Any:
    return abs((quat * quat).sum(-1) ** 0.5 - 1).max() > 0.005
