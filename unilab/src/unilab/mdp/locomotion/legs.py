"""How the joints of each leg move its foot, near the default pose."""

from __future__ import annotations

from collections.abc import Sequence

import mujoco
import numpy as np
import torch
from torch import Tensor

from unilab.envs import ManagerBasedRlEnv
from unilab.errors import ConfigError
from unilab.scene import SceneEntityCfg

_LIFT = 0.11
"""As a share of the leg's length. A knee that is nearly straight bends most in the first
centimetres, so a lift is measured over a typical one."""
_INCREMENTS = 20


def leg_motions(env: ManagerBasedRlEnv, feet: SceneEntityCfg, joints: Sequence[str]) -> Tensor:
    """`(feet, 4, joints)`: the joint radians for a unit of each of four motions of a foot.

    The motions are up, forward and left in metres, and round the root's vertical axis in radians.
    A leg with five joints or more keeps its sole level.
    """
    entity, model = env.scene.entity(feet.name), env.sim.backend.scene.models[0]
    data, root = mujoco.MjData(model), entity.info.bodies[0]
    pose = model.qpos0.copy()
    for name, angle in zip(entity.joint_names, entity.data.default_joint_pos[0], strict=True):
        pose[model.joint(f"{feet.name}/{name}").qposadr] = float(angle)
    places = [model.joint(f"{feet.name}/{name}").qposadr[0] for name in joints]
    dofs = [model.joint(f"{feet.name}/{name}").dofadr[0] for name in joints]

    def inverse_jacobian(site: int) -> np.ndarray:
        """`(joints, 6)`, from the foot's linear and angular motion along the root's axes."""
        mujoco.mj_fwdKinematics(model, data)
        linear, angular = np.zeros((2, 3, model.nv))
        mujoco.mj_jacSite(model, data, linear, angular, site)
        to_root = data.body(root).xmat.reshape(3, 3).T
        count = angular[:, dofs].any(axis=0).sum()
        jacobian = np.vstack([to_root @ linear, to_root @ angular * (count >= 5)])[:, dofs]
        return np.linalg.pinv(jacobian, rcond=1e-3)

    motions = []
    for name in np.array(entity.site_names)[feet.site_ids]:
        site = model.site(f"{feet.name}/{name}").id
        data.qpos = pose
        inverse = inverse_jacobian(site)
        if not inverse.any():
            raise ConfigError(f"No joint of the action moves the foot '{name}'.")
        x, y, z = (data.site_xpos[site] - data.xpos[root]) @ data.xmat[root].reshape(3, 3)
        height = _LIFT * max(abs(z), 0.01)
        for _ in range(_INCREMENTS):
            data.qpos[places] += inverse_jacobian(site)[:, 2] * height / _INCREMENTS
        up = (data.qpos - pose)[places] / height
        motions.append([up, inverse[:, 0], inverse[:, 1], inverse @ [-y, x, 0, 0, 0, 1]])
    return torch.tensor(np.array(motions), dtype=torch.float32, device=env.device)
