"""Randomization of cameras, lights, colours and materials, which a camera sensor sees."""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor

from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.managers import requires_model_fields
from unilab.mdp.common import ROBOT
from unilab.mdp.dr.sampling import (
    XYZ,
    chosen_columns,
    field_event,
    listed,
    turn_event,
)
from unilab.rows import accepts_mask, select
from unilab.scene import SceneEntityCfg
from unisim import Rows
from unisim.math import constant

_RGBA = (0, 1, 2, 3)
_COLOUR_ROLE = 1


def _require_lens(has_sensor_size: bool, other: str) -> Callable[..., None]:
    def check(env: ManagerBasedRlEnv, cameras: list[int]) -> None:
        backend = env.sim.backend
        for camera in cameras:
            if backend.scene.model.cam_sensorsize[camera].all() != has_sensor_size:
                name = backend.info.cameras[camera].name
                raise ConfigError(f"That does not set the lens of '{name}'. Use dr.{other}.")

    return check


cam_fovy = field_event(
    "cam_fovy",
    "cam_fovy",
    "camera",
    "abs",
    (),
    "The vertical field of view of cameras, in degrees.",
    _require_lens(False, "cam_intrinsic"),
)
cam_intrinsic = field_event(
    "cam_intrinsic",
    "cam_intrinsic",
    "camera",
    "abs",
    (0, 1, 2, 3),
    "The two focal lengths and the principal point of cameras that have a sensor size.",
    _require_lens(True, "cam_fovy"),
)
cam_quat = turn_event(
    "cam_quat", "cam_quat", "camera", "The orientation of cameras on their bodies."
)
cam_pos = field_event(
    "cam_pos", "cam_pos", "camera", "abs", XYZ, "The place of cameras on their bodies."
)
geom_rgba = field_event("geom_rgba", "geom_rgba", "geom", "abs", _RGBA, "The colour of geoms.")
light_pos = field_event(
    "light_pos", "light_pos", "light", "abs", XYZ, "The place of lights on their bodies."
)
light_dir = field_event("light_dir", "light_dir", "light", "abs", XYZ, "The direction of lights.")
light_ambient = field_event(
    "light_ambient", "light_ambient", "light", "abs", XYZ, "The ambient colour of lights."
)
light_diffuse = field_event(
    "light_diffuse", "light_diffuse", "light", "abs", XYZ, "The diffuse colour of lights."
)
light_specular = field_event(
    "light_specular", "light_specular", "light", "abs", XYZ, "The specular colour of lights."
)
light_attenuation = field_event(
    "light_attenuation", "light_attenuation", "light", "abs", XYZ, "How lights fade with distance."
)
light_cutoff = field_event(
    "light_cutoff", "light_cutoff", "light", "abs", (), "The angle of spotlights, in degrees."
)
light_exponent = field_event(
    "light_exponent", "light_exponent", "light", "abs", (), "How spotlights fade toward their edge."
)
mat_rgba = field_event(
    "mat_rgba",
    "mat_rgba",
    "material",
    "abs",
    _RGBA,
    "The colour of materials, or the tint of their texture.",
)
mat_emission = field_event(
    "mat_emission", "mat_emission", "material", "abs", (), "How much materials glow."
)
mat_specular = field_event(
    "mat_specular",
    "mat_specular",
    "material",
    "abs",
    (),
    "The strength of the highlights of materials.",
)
mat_shininess = field_event(
    "mat_shininess",
    "mat_shininess",
    "material",
    "abs",
    (),
    "The sharpness of the highlights of materials.",
)
mat_texrepeat = field_event(
    "mat_texrepeat",
    "mat_texrepeat",
    "material",
    "abs",
    (0, 1),
    "How often the textures of materials repeat.",
)


def _draw_ids(env: ManagerBasedRlEnv, asset_cfg: SceneEntityCfg, kind: str, count: int) -> Tensor:
    """`(num_envs, count)`: random ones of the selected materials or textures."""
    ids = listed(chosen_columns(env.scene.entity(asset_cfg.name), asset_cfg, kind))
    drawn = (env.rng.uniform(0, 1, (count,)) * len(ids)).long().clamp(max=len(ids) - 1)
    return constant(tuple(ids), env.device)[drawn]


@accepts_mask
@requires_model_fields("geom_matid")
def geom_matid(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    asset_cfg: SceneEntityCfg = ROBOT,
    shared_random: bool = False,
) -> None:
    """Gives each selected geom a random one of the selected materials."""
    geoms = chosen_columns(env.scene.entity(asset_cfg.name), asset_cfg, "geom")
    ids = _draw_ids(env, asset_cfg, "material", 1 if shared_random else len(listed(geoms)))
    env.sim.transaction.write("geom_matid", env.mask(env_ids), ids, geoms)


@accepts_mask
@requires_model_fields("mat_texid")
def mat_texid(
    env: ManagerBasedRlEnv,
    env_ids: Rows,
    asset_cfg: SceneEntityCfg = ROBOT,
    role: int = _COLOUR_ROLE,
    shared_random: bool = False,
) -> None:
    """Gives each selected material a random one of the selected textures."""
    if role != _COLOUR_ROLE:
        raise ConfigError(f"Cameras draw only the texture of role {_COLOUR_ROLE}. Leave role out.")
    materials = chosen_columns(env.scene.entity(asset_cfg.name), asset_cfg, "material")
    values = select(env.sim.transaction.read("mat_texid"), materials).clone()
    values[..., role] = _draw_ids(
        env, asset_cfg, "texture", 1 if shared_random else values.shape[1]
    )
    env.sim.transaction.write("mat_texid", env.mask(env_ids), values, materials)
