"""The kind of part that each built-in term reads from its `SceneEntityCfg`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from unilab import mdp
from unilab.mdp import dr
from unilab.scene import SceneEntityCfg
from unilab.scene.selection import COMMON_KINDS, RARE_KINDS

KINDS = (*COMMON_KINDS, *RARE_KINDS)

TERMS_BY_KIND: dict[str | None, tuple[Any, ...]] = {
    "joint": (
        mdp.electrical_power_cost,
        mdp.hold_default_pose,
        mdp.joint_acc_l2,
        mdp.joint_deviation_l2,
        mdp.joint_pos_limits,
        mdp.joint_pos_out_of_bounds,
        mdp.joint_pos_rel,
        mdp.joint_vel_l2,
        mdp.joint_vel_rel,
        mdp.posture,
        mdp.reset_joints_by_offset,
        dr.encoder_bias,
        dr.joint_armature,
        dr.joint_damping,
        dr.joint_default_pos,
        dr.joint_friction,
        dr.joint_limits,
        dr.joint_stiffness,
    ),
    "body": (
        mdp.apply_body_impulse,
        mdp.apply_external_force_torque,
        mdp.feet_tilt_l2,
        dr.body_com_offset,
        dr.body_inertia,
        dr.body_mass,
        dr.body_pos,
        dr.body_quat,
        dr.pseudo_inertia,
    ),
    "geom": (dr.geom_friction, dr.geom_pos, dr.geom_quat, dr.geom_rgba, dr.geom_size),
    "site": (
        mdp.actions_follow_gait,
        mdp.feet_clearance,
        mdp.feet_follow_gait,
        mdp.feet_follow_stride,
        mdp.feet_slip,
        mdp.object_from_site,
        mdp.site_near_object,
        dr.site_pos,
        dr.site_quat,
    ),
    "actuator": (mdp.joint_torques_l2, dr.effort_limits, dr.pd_gains),
    "tendon": (dr.tendon_armature, dr.tendon_damping, dr.tendon_friction, dr.tendon_stiffness),
    "pair": (dr.pair_friction,),
    "camera": (dr.cam_fovy, dr.cam_intrinsic, dr.cam_pos, dr.cam_quat),
    "light": tuple(getattr(dr, name) for name in dr.__all__ if name.startswith("light_")),
    "material": (dr.mat_emission, dr.mat_rgba, dr.mat_shininess, dr.mat_specular, dr.mat_texrepeat),
    None: (
        mdp.ang_vel_xy_l2,
        mdp.bad_orientation,
        mdp.base_ang_vel,
        mdp.base_lin_vel,
        mdp.flat_orientation_l2,
        mdp.lin_vel_z_l2,
        mdp.out_of_terrain_bounds,
        mdp.projected_gravity,
        mdp.push_by_setting_velocity,
        mdp.reset_root_state_from_flat_patches,
        mdp.reset_root_state_uniform,
        mdp.root_height_below_minimum,
        mdp.terrain_edge_reached,
        mdp.terrain_levels_vel,
    ),
}
"""Those under `None` read only the entity's root."""


def unread_parts(func: Any, selection: SceneEntityCfg) -> Iterator[tuple[str, str, bool]]:
    """Each key of `selection` that names parts which the term `func` never reads.

    With it come the reason, and whether the selection also names parts that the term does read, as
    one does that several terms share.
    """
    named = {f"{kind}_names": kind for kind in KINDS if getattr(selection, f"{kind}_names")}
    named |= {f"{k}_ids": k for k in KINDS if getattr(selection, f"{k}_ids") != slice(None)}
    for read in (kind for kind, terms in TERMS_BY_KIND.items() if func in terms):
        reason = (
            f"'{func.__name__}' reads only {read}_names. Name its parts there"
            if read
            else f"'{func.__name__}' reads only the entity's root. Leave it out"
        )
        for key in (key for key, kind in named.items() if kind != read):
            yield key, reason, read in named.values()
