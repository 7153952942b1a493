"""How the joints of each leg move its foot, near the default pose."""

from __future__ import annotations

from collections.abc import Sequence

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
    entity, backend = env.scene.entity(feet.name), env.sim.backend
    own = [backend.info.joints[index] for index in entity.info.joints]
    pose = backend.get_default("qpos")[0].cpu().double()
    pose[[joint.qpos_adr for joint in own]] = entity.data.default_joint_pos[0].to(pose)
    driven = [own[entity.joint_names.index(name)] for name in joints]
    places, dofs = [joint.qpos_adr for joint in driven], [joint.qvel_adr for joint in driven]

    def inverse_jacobian(site: str, qpos: Tensor) -> Tensor:
        """`(joints, 6)`, from the foot's linear and angular motion along the root's axes."""
        jacobian = backend.scene.site_jacobian(site, qpos)[1][:, dofs]
        jacobian[3:] *= jacobian[3:].any(dim=0).sum() >= 5
        return torch.linalg.pinv(jacobian, rtol=1e-3)

    motions = []
    for index in torch.arange(len(entity.site_names))[feet.site_ids].tolist():
        name = entity.site_names[index]
        site, lifted = f"{feet.name}/{name}", pose.clone()
        inverse = inverse_jacobian(site, pose)
        if not inverse.any():
            raise ConfigError(f"No joint of the action moves the foot '{name}'.")
        x, y, z = backend.scene.site_jacobian(site, pose)[0].tolist()
        height = _LIFT * max(abs(z), 0.01)
        for _ in range(_INCREMENTS):
            lifted[places] += inverse_jacobian(site, lifted)[:, 2] * height / _INCREMENTS
        up, turn = (lifted - pose)[places] / height, pose.new_tensor([-y, x, 0, 0, 0, 1])
        motions.append(torch.stack([up, inverse[:, 0], inverse[:, 1], inverse @ turn]))
    return torch.stack(motions).to(env.device, torch.float32)
