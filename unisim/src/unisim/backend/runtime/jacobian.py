"""The Jacobian of a frame, computed in Torch from the poses of bodies, for every adapter."""

from __future__ import annotations

import torch
from torch import Tensor

from unisim.backend.runtime.derived import Recipe
from unisim.backend.runtime.reader import BackendReader
from unisim.math import cross, matrix_from_quat, quat_apply, quat_mul
from unisim.scene.declarations import ObjectRef


def jacobian_recipe(backend: BackendReader, frame: ObjectRef) -> Recipe:
    info, body = backend.info, backend.info.body_of(frame)
    index = info.index(frame.type, frame.name)
    chain = []
    while body:
        chain.append(body)
        body = info.bodies[body].parent
    moving = [i for i, joint in enumerate(info.joints) if joint.body in chain]
    free = next((info.joints[i] for i in moving if info.joints[i].kind == "free"), None)
    joints = _Joints(backend, [i for i in moving if info.joints[i].kind != "free"])
    point = backend.get_view(f"{frame.type}_pos")[:, index : index + 1]
    pos, quat = backend.get_view("body_pos"), backend.get_view("body_quat")

    def compute() -> Tensor:
        columns = point.new_zeros(backend.num_envs, info.nv, 6)
        anchors, axes = joints.anchors_and_axes()
        turning = torch.cat([cross(axes, point - anchors), axes], dim=-1)
        sliding = torch.nn.functional.pad(axes, (0, 3))
        columns[:, joints.dofs] = torch.where(joints.is_hinge, turning, sliding)
        if free is not None:
            # Its linear velocity is along the world's axes, and its angular one along the root's.
            root = columns[:, free.qvel_adr : free.qvel_adr + 6]
            root[:, :3, :3].diagonal(dim1=1, dim2=2).fill_(1)
            axes = matrix_from_quat(quat[:, free.body]).mT
            arm = (point - pos[:, free.body : free.body + 1]).expand_as(axes)
            root[:, 3:] = torch.cat([cross(axes, arm), axes], dim=-1)
        return columns.mT

    return compute


class _Joints:
    """Some hinges and slides. With each, the list has all of its body's."""

    def __init__(self, backend: BackendReader, ids: list[int]) -> None:
        def indices(values: list[int]) -> Tensor:
            return torch.tensor(values, dtype=torch.long, device=backend.device)

        joints = [backend.info.joints[i] for i in ids]
        self.dofs = indices([joint.qvel_adr for joint in joints])
        self.is_hinge = indices([joint.kind == "hinge" for joint in joints]).bool().unsqueeze(-1)
        self._bodies = indices([joint.body for joint in joints])
        self._coordinates = indices([joint.qpos_adr for joint in joints])
        self._anchors = backend.get_model_constant("jnt_pos")[:, ids]
        self._axes = backend.get_model_constant("jnt_axis")[:, ids]
        self._pos, self._quat = backend.get_view("body_pos"), backend.get_view("body_quat")
        self._qpos, self._qpos0 = backend.get_view("qpos"), backend.get_model_values("qpos0")
        later = [
            [k for k in reversed(range(i + 1, len(joints))) if joints[k].body == joint.body]
            for i, joint in enumerate(joints)
        ]
        self._rounds = [
            indices([after[depth] if depth < len(after) else -1 for after in later])
            for depth in range(max(map(len, later), default=0))
        ]
        """A body's pose is that after its last joint. Each round names one to undo, or -1."""

    def anchors_and_axes(self) -> tuple[Tensor, Tensor]:
        """Both `(num_envs, joints, 3)`, in the world frame."""
        pos, quat = self._pos[:, self._bodies], self._quat[:, self._bodies]
        for undone in self._rounds:
            moved = (self._qpos - self._qpos0)[:, self._coordinates[undone]] * (undone >= 0)
            anchor, axis = self._anchors[:, undone], self._axes[:, undone]
            angle = moved.unsqueeze(-1) * self.is_hinge[undone]
            pivot = pos + quat_apply(quat, anchor - axis * (moved.unsqueeze(-1) - angle))
            quat = quat_mul(quat, torch.cat([(angle / 2).cos(), axis * (-angle / 2).sin()], -1))
            pos = pivot - quat_apply(quat, anchor)
        return pos + quat_apply(quat, self._anchors), quat_apply(quat, self._axes)
