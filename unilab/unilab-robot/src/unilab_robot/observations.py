"""The observation terms that a robot can compute, and what happens to their values."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

from unilab_robot import rotations
from unilab_robot.manifest import Manifest, bounds, numbers
from unilab_robot.motion import Motion
from unilab_robot.signals import Readings, clip, read_joints, read_quat, read_vector

Term = Callable[[Readings], Any]


@dataclass
class Episode:
    """What terms may read beside the sensors."""

    motions: dict[str, Motion]
    commands: dict[str, Any]
    """As the caller gave them for this step."""
    action: np.ndarray
    steps: int = 0

    def command(self, name: str) -> Any:
        return self.motions[name].command if name in self.motions else self.commands[name]


def built_in_term(term: dict[str, Any], manifest: Manifest, episode: Episode) -> Term | None:
    """The function that computes one frame of a term, or `None` if a robot has no way to."""
    func, params = term["func"], {**term.get("default_params", {}), **term["params"]}
    asset = params.get("asset_cfg") or {"name": manifest.robot}
    has_imu = asset["name"] == manifest.robot
    if func == "base_ang_vel" and has_imu:
        return lambda readings: read_vector(readings.ang_vel, 3, "readings.ang_vel")
    if func == "projected_gravity" and has_imu:
        return lambda readings: rotations.down(read_quat(readings))
    if func in ("joint_pos_rel", "joint_vel_rel"):
        return _joint_term(func[: -len("_rel")], asset, manifest)
    if func == "last_action":
        columns = action_columns(manifest)[params.get("action_name")]
        return lambda _: episode.action[columns]
    if func == "generated_commands":
        name = params["command_name"]
        return lambda _: read_vector(episode.command(name), term["width"], f"the command '{name}'")
    if func == "gait_phase":
        return _gait_phase(params, manifest.step_dt, episode)
    if func == "motion_anchor_ori_b":
        motion = episode.motions.get(params["command_name"])
        return None if motion is None or motion.chain is None else motion.anchor_orientation
    return None


def action_columns(manifest: Manifest) -> dict[str | None, slice]:
    """Each action term's part of the output, by name. `None` has all of it."""
    columns: dict[str | None, slice] = {}
    end = 0
    for action in manifest.keys["actions"]:
        start, end = end, end + action.get("width", len(action["joints"]))
        columns[action["name"]] = slice(start, end)
    return {**columns, None: slice(0, end)}


def _joint_term(field: str, asset: dict[str, Any], manifest: Manifest) -> Term:
    entity = manifest.entity(asset["name"])
    every = entity["joints"]
    chosen = asset.get("joint_names") or every
    defaults = numbers(entity.get(f"default_{field}", 0), len(every))
    default, names = defaults[[every.index(name) for name in chosen]], manifest.names(chosen)
    return lambda readings: read_joints(readings, field, names) - default


def _gait_phase(params: dict[str, Any], step_dt: float, episode: Episode) -> Term:
    rate, name = math.tau * step_dt / params["period"], params.get("command_name")

    def clock(_: Readings) -> tuple[float, float]:
        if name and math.hypot(*episode.command(name)) < params["still_below"]:
            return 0.0, 0.0
        return math.sin(rate * episode.steps), math.cos(rate * episode.steps)

    return clock


class Observation:
    """A term as training processed it: clipped, scaled, delayed, and stacked with its history."""

    def __init__(self, term: dict[str, Any], compute: Term) -> None:
        self._compute, self._frame_width = compute, term["width"]
        self._label = f"the term '{term['name']}'"
        self._clip = term["clip"] and bounds(term["clip"], term["width"])
        # A scale has a factor for each value of a frame's last dimension.
        factors = np.ravel(term["scale"]).tolist()
        self._scale = numbers(factors * (term["width"] // len(factors)), term["width"])
        self._sanitize = term.get("nan_policy") == "sanitize"
        self._history = max(1, term["history_length"])
        # Training never saw less than its least delay. The robot's own latency adds to it.
        self._length = self._history + term.get("delay_min_lag", 0)
        self._frames: deque[np.ndarray] = deque(maxlen=self._length)
        self.width = self._history * term["width"]

    def reset(self) -> None:
        self._frames.clear()

    def frame(self, readings: Readings) -> np.ndarray:
        frame = read_vector(self._compute(readings), self._frame_width, self._label)
        frame = (clip(frame, *self._clip) if self._clip else frame) * self._scale
        return np.nan_to_num(frame, posinf=0, neginf=0) if self._sanitize else frame

    def push(self, frame: np.ndarray) -> list[np.ndarray]:
        """The frames to show, from oldest to newest. An episode's first frame fills them all."""
        self._frames.extend([frame] * (1 if self._frames else self._length))
        return list(self._frames)[: self._history]
