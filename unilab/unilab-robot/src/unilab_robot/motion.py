"""Plays an export's motion clip beside a robot that does not know where it is."""

from __future__ import annotations

import zipfile
import zlib

import numpy as np

from unilab_robot import rotations
from unilab_robot.errors import RobotError
from unilab_robot.manifest import Manifest
from unilab_robot.signals import Readings, read_joints, read_quat


class Motion:
    """The robot starts on frame 0, so its first step aims at frame 1. The last frame is held."""

    def __init__(self, manifest: Manifest, name: str) -> None:
        described = manifest.keys["motions"][name]
        path = manifest.folder / described["file"]
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as clip:
                self.joints: list[str] = clip["joint_names"].tolist()
                self._joint_pos, self._joint_vel = clip["joint_pos"], clip["joint_vel"]
                anchor = (
                    clip["body_names"].tolist().index(described["anchor_body"].split("/", 1)[1])
                )
                self._root_quat, self._anchor_quat = clip["body_quat_w"][:, [0, anchor]].swapaxes(
                    0, 1
                )
        except (OSError, zipfile.BadZipFile, zlib.error, KeyError) as error:
            raise RobotError(f"Cannot read the clip '{path}': {error}. Export it again.") from None
        self.chain = described.get("anchor_chain")
        """The way from the root to the anchor. Format 1 has none."""
        hinges = [link["joint"] for link in self.chain or () if link["joint"]]
        self._hinges = manifest.names(hinges)
        self.start_pose = dict(zip(self.joints, self._joint_pos[0].tolist()))
        self.reset()

    def reset(self) -> None:
        self._frame = 1
        self._turn: np.ndarray | None = None

    def advance(self) -> None:
        self._frame += 1

    @property
    def finished(self) -> bool:
        return self._frame >= len(self._joint_pos)

    @property
    def joint_pos(self) -> np.ndarray:
        return self._now(self._joint_pos)

    @property
    def joint_vel(self) -> np.ndarray:
        return self._now(self._joint_vel) * (not self.finished)

    @property
    def command(self) -> np.ndarray:
        """The reference's joint positions, and then its joint velocities."""
        return np.concatenate([self.joint_pos, self.joint_vel])

    def anchor_orientation(self, readings: Readings) -> np.ndarray:
        """The clip's anchor in the frame of the robot's, as two columns of a matrix.

        An IMU's heading is arbitrary, so the clip is turned to start as the robot faces.
        """
        quat = read_quat(readings)
        if self._turn is None:
            angle = rotations.heading(quat) - rotations.heading(self._root_quat[0])
            self._turn = rotations.about((0, 0, 1), angle)
        angles = iter(read_joints(readings, "joint_pos", self._hinges))
        for link in self.chain:
            quat = rotations.multiply(quat, np.array(link["quat"]))
            if link["joint"]:
                turned = rotations.about(link["axis"], next(angles) - link["zero"])
                quat = rotations.multiply(quat, turned)
        wanted = rotations.multiply(self._turn, self._now(self._anchor_quat))
        return rotations.matrix(rotations.multiply(rotations.inverse(quat), wanted))[:, :2].ravel()

    def _now(self, frames: np.ndarray) -> np.ndarray:
        return np.asarray(frames[min(self._frame, len(frames) - 1)])
