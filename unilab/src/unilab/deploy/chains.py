"""The links that lead to a frame, with which a robot finds its pose from the encoders."""

from __future__ import annotations

import math
from typing import Any

from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.mdp import DifferentialIKAction

_STILL = {"pos": [0.0, 0.0, 0.0], "quat": [1.0, 0.0, 0.0, 0.0]}
_SOLVER_KEYS = (
    *("use_relative_mode", "delta_pos_scale", "delta_ori_scale", "damping", "max_dq"),
    *("position_weight", "orientation_weight", "joint_limit_weight", "posture_weight"),
)


def chain_to(env: ManagerBasedRlEnv, body_name: str, after: int = 0) -> list[dict[str, Any]]:
    """The links from the body `after`, or from the world, to another body.

    A link moves by `pos` and turns by `quat`. If it has a `joint`, it then turns about `axis`
    through `anchor`, or slides along it, by the joint's position less `zero`.
    """
    scene = env.sim.backend.scene
    chain: list[dict[str, Any]] = []
    body = scene.model.body(body_name)
    while body.id != after:
        links: list[dict[str, Any]] = [
            {"pos": body.pos.tolist(), "quat": body.quat.tolist(), "joint": None}
        ]
        for joint in (j for j in scene.info.joints if j.body == body.id):
            own = scene.model.joint(joint.name)
            motion = {
                "axis": own.axis.tolist(),
                "anchor": own.pos.tolist(),
                "zero": own.qpos0.item(),
            }
            links.append({**_STILL, "joint": joint.name, "kind": joint.kind, **motion})
        chain[:0] = links
        body = scene.model.body(body.parentid.item())
    return chain


def describe_inverse_kinematics(
    env: ManagerBasedRlEnv, name: str, term: DifferentialIKAction
) -> dict[str, Any]:
    cfg, entity = term.cfg, env.scene.entity(term.cfg.entity_name)
    if entity.info.mobility != "fixed":
        raise ConfigError(
            f"Action '{name}' moves a frame in the world, and a robot that floats does not know its"
            " place there. Set fixed_base on the entity, or train with joint actions."
        )
    model, frame = env.sim.backend.scene.model, f"{entity.name}/{cfg.frame_name}"
    if cfg.frame_type == "body":
        chain = chain_to(env, frame)
    else:
        part = getattr(model, cfg.frame_type)(frame)
        chain = chain_to(env, model.body(part.bodyid.item()).name)
        chain.append({"pos": part.pos.tolist(), "quat": part.quat.tolist(), "joint": None})
    limits = entity.data.soft_joint_pos_limits[0, term.target_ids]
    return {
        **{key: getattr(cfg, key) for key in _SOLVER_KEYS},
        "posture": term.posture[0].tolist(),
        "soft_limits": [
            [x if math.isfinite(x) else None for x in pair] for pair in limits.tolist()
        ],
        "chain": chain,
    }
