"""NPZ clips, in the layout of mjlab and BeyondMimic."""

from __future__ import annotations

import io
import os
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import unisim
from unilab.errors import ConfigError, blaming
from unilab.files import locate, require_known_version, write_atomically
from unilab.motion.clip import BODY_WIDTHS, JOINT_KEYS, KEYS, MotionClip
from unilab.motion.plausibility import require_physical
from unilab.motion.skeleton import Skeleton
from unisim.math import quat_error_magnitude

FORMAT_VERSION = 1

_NAMES = ("joint_names", "body_names")
_CHECKED_FRAMES, _METRES, _RADIANS = 200, 0.02, 0.1
_REMAKE = "Make it again with 'unilab motion convert'."


class MotionLoader:
    """Reads clips for one robot. Nothing is unpickled."""

    def __init__(self, skeleton: Skeleton) -> None:
        self._skeleton = skeleton

    def load(self, file: str | Path, fps: float | None = None, physical: bool = True) -> MotionClip:
        """The clip in the robot's order, at `fps` if that is given.

        Joints and bodies are matched by `joint_names` and `body_names`, where the file has them.
        Either way, its bodies must be where the robot's kinematics put them. Unless
        `physical` is false, a clip that no robot could follow is refused too.
        """
        path = locate(file)
        arrays = _read(path)
        if "format_version" in arrays:
            require_known_version(arrays["format_version"].tolist(), FORMAT_VERSION, path)
        with blaming(f"The motion '{path}'"):
            clip = _as_clip(arrays)
            joints = _order(arrays, "joint", self._skeleton.joint_names, clip.joint_pos.shape[1])
            bodies = _order(arrays, "body", self._skeleton.body_names, clip.body_pos_w.shape[1])
            clip = clip.mapped(lambda key, x: x[:, joints if key in JOINT_KEYS else bodies])
            self._check_kinematics(clip)
            if physical:
                require_physical(clip, self._skeleton)
            return clip if fps is None else clip.resampled(fps)

    def _check_kinematics(self, clip: MotionClip) -> None:
        stride = -(-len(clip.joint_pos) // _CHECKED_FRAMES)
        some = clip.mapped(lambda _, x: x[::stride])
        root = torch.cat([some.body_pos_w[:, 0], some.body_quat_w[:, 0]], dim=1)
        frames = unisim.EntityState(
            root_pose=root, joint_pos=some.joint_pos, joint_vel=some.joint_vel
        )
        posed = self._skeleton.pose(frames, clip.fps)
        apart = (posed.body_pos_w - some.body_pos_w).norm(dim=-1).amax(0)
        turned = quat_error_magnitude(posed.body_quat_w, some.body_quat_w).amax(0)
        body = int((apart / _METRES).maximum(turned / _RADIANS).argmax())
        if apart[body] > _METRES or turned[body] > _RADIANS:
            raise ConfigError(
                f"Its body '{self._skeleton.body_names[body]}' is up to {apart[body]:.2f} m and"
                f" {turned[body]:.2f} rad from where its joints put it. Its bodies or joints are in"
                " another order, its quaternions are not wxyz, or it is for another robot. Add"
                " 'body_names' and 'joint_names' to it, or use 'unilab motion convert'."
            )


def save_motion(path: str | Path, clip: MotionClip, skeleton: Skeleton) -> None:
    """Writes a clip with its names and format version, which other frameworks ignore."""
    content = io.BytesIO()
    np.savez_compressed(
        content,
        format_version=FORMAT_VERSION,
        fps=[float(clip.fps)],
        joint_names=skeleton.joint_names,
        body_names=skeleton.body_names,
        **{key: getattr(clip, key).cpu().numpy() for key in KEYS},
    )
    write_atomically(Path(path).expanduser(), content.getvalue())


def _read(path: Path) -> dict[str, np.ndarray]:
    arrays, key = {}, None
    if path.suffix.lower() in (".pkl", ".pickle", ".pt", ".pth"):
        raise ConfigError(
            f"The motion '{path}' is a pickle, which could run code, so it is never read. Save its"
            " numbers as a CSV, and use 'unilab motion convert'."
        )
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            for key in {*KEYS, *_NAMES, "fps", "format_version"} & set(archive):
                arrays[key] = np.asarray(archive[key])
    except OSError as error:
        raise ConfigError(f"Cannot read the motion '{path}': {error.strerror or error}.") from None
    except Exception as error:  # Damage shows as any of a dozen errors, of zipfile, zlib or NumPy.
        if "pickle" in str(error):
            raise ConfigError(
                f"In the motion '{path}', '{key}' is a pickled array, which could run code. Save it"
                " as plain numbers or strings."
            ) from None
        raise ConfigError(
            f"The motion '{path}' is cut off or damaged, or is not an NPZ. {_REMAKE}"
        ) from None
    return arrays


def _numbers(arrays: dict[str, np.ndarray], key: str) -> Tensor:
    if key not in arrays:
        raise ConfigError(f"It has no '{key}'. {_REMAKE}")
    if arrays[key].dtype.kind not in "fiu":
        raise ConfigError(f"Its '{key}' holds {arrays[key].dtype}, not numbers.")
    values = torch.from_numpy(np.atleast_1d(arrays[key]).astype(np.float64)).float()
    for frame, *_ in (~values.isfinite()).nonzero()[:1].tolist():
        raise ConfigError(f"Its '{key}' is NaN or infinite in frame {frame}. Mend or cut that.")
    return values


def _as_clip(arrays: dict[str, np.ndarray]) -> MotionClip:
    fps, values = _numbers(arrays, "fps"), {key: _numbers(arrays, key) for key in KEYS}
    if fps.numel() != 1 or fps <= 0:
        raise ConfigError(f"Its 'fps' must be one positive number, not {fps.tolist()}.")
    frames, positions = len(values["joint_pos"]), values["joint_pos"].shape[-1]
    if positions - 7 == values["joint_vel"].shape[-1] - 6:
        # They start with the root's pose and velocity, which its body has too.
        values["joint_pos"] = values["joint_pos"][..., 7:]
        values["joint_vel"] = values["joint_vel"][..., 6:]
    for key, found in values.items():
        count = values["joint_pos" if key in JOINT_KEYS else "body_pos_w"].shape[1:2] or (1,)
        wanted = (frames, *count, *([BODY_WIDTHS[key]] if key in BODY_WIDTHS else []))
        if found.shape != wanted:
            raise ConfigError(f"Its '{key}' has shape {tuple(found.shape)}, not {wanted}.")
    if frames < 2:
        raise ConfigError("It needs at least two frames.")
    lengths = values["body_quat_w"].norm(dim=-1, keepdim=True)
    if ((lengths - 1).abs() > 0.05).any():
        raise ConfigError("Its 'body_quat_w' is not of unit length.")
    values["body_quat_w"] /= lengths
    return MotionClip(float(fps), **values)


def _order(arrays: dict[str, np.ndarray], kind: str, wanted: list[str], count: int) -> list[int]:
    """The file's column for each of the robot's joints or bodies."""
    key = f"{kind}_names"
    if key not in arrays:
        if count != len(wanted):
            raise ConfigError(
                f"Its {kind} count is {count}, and the robot's is {len(wanted)}. Add '{key}' to it,"
                " or use a clip of this robot."
            )
        return list(range(count))
    if arrays[key].dtype.kind not in "US":
        raise ConfigError(f"Its '{key}' holds {arrays[key].dtype}, not names.")
    texts = (os.fsdecode(name) for name in arrays[key].ravel().tolist())
    names = [name.rpartition("/")[2] for name in texts]
    if len(names) != count or len(set(names)) != count:
        raise ConfigError(f"Its '{key}' must hold {count} distinct names.")
    for name in wanted:
        if name not in names:
            raise ConfigError(f"It lacks the {kind} '{name}'. {unisim.suggest(name, names)}")
    return [names.index(name) for name in wanted]
