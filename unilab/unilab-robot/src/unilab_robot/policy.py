"""An exported policy, from sensor readings to joint targets."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from unilab_robot.actions import Action, effort_limits, held_targets
from unilab_robot.errors import NotFiniteError, RobotError, suggest
from unilab_robot.manifest import Manifest, bounds, numbers
from unilab_robot.motion import Motion
from unilab_robot.network import Network
from unilab_robot.observations import Episode, Observation, action_columns, built_in_term
from unilab_robot.signals import JointTarget, Readings


class Policy:
    """Runs the folder that `unilab export` wrote, on any robot. Call it once in every `step_dt`.

    Joints have the names that the robot's own model gives them, such as `FR_hip_joint`.

    Args:
        folder: The export.
        terms: Your own code for observation terms, by their `name` or `func` in the manifest. Each
            takes the step's `Readings`, and gives one frame before clipping and scaling.

    Attributes:
        manifest: The content of `manifest.json`.
        step_dt: The time between calls, in seconds.
        retarget_dt: For relative and inverse-kinematics actions, the time between the calls of
            `retarget` that they need within a step, in seconds. Otherwise it is `None`.
        start_targets: The pose in which training's episodes start, with the gains of each motor.
        joint_limits: The low and high end of each joint's range. Empty for an export of format 1.
        effort_limits: The largest torque or force that each motor had in training.
        command_names: The commands that the caller must give. A motion clip plays by itself.
        command_ranges: For each velocity command, the low and high end of its three parts.

    Raises:
        RobotError: If the export is damaged, or has a term that nothing here computes.
    """

    def __init__(
        self, folder: str | Path, terms: Mapping[str, Callable[[Readings], Any]] | None = None
    ) -> None:
        manifest = Manifest(folder)
        self.manifest, self.step_dt = manifest.keys, manifest.step_dt
        with manifest.reading():
            motions = {name: Motion(manifest, name) for name in manifest.keys.get("motions", {})}
            columns = action_columns(manifest)
            self._episode = Episode(motions, {}, np.zeros(columns[None].stop))
            self._observations = _observations(manifest, self._episode, terms or {})
            self._actions = [
                (Action(term, manifest, motions), columns[term["name"]])
                for term in manifest.keys["actions"]
            ]
            fed_back = any(action.reads_joints for action, _ in self._actions)
            self.retarget_dt: float | None = manifest.keys["physics_dt"] if fed_back else None
            self._held = held_targets(manifest)
            width = sum(observation.width for observation in self._observations)
            self._network = Network(manifest, width, len(self.action))

            self.start_targets = self._start_targets(manifest)
            self.joint_limits = _joint_limits(manifest)
            self.effort_limits = self._effort_limits(manifest)
            self.command_names = _command_names(manifest, motions)
            self.command_ranges: dict[str, list[list[float]]] = manifest.keys.get(
                "command_ranges", {}
            )

    @property
    def action(self) -> np.ndarray:
        """The network's last output, before scaling. It is zero at the start."""
        return self._episode.action.copy()

    @property
    def finished(self) -> bool:
        """Whether a motion clip has ended. The policy then tracks its last pose, at rest."""
        return any(motion.finished for motion in self._episode.motions.values())

    def reset(self) -> None:
        """Starts again: history, clock, recurrent state and clips. Call it before each start."""
        self._episode.steps, self._episode.action = 0, np.zeros_like(self._episode.action)
        self._network.reset()
        for observation in self._observations:
            observation.reset()
        for motion in self._episode.motions.values():
            motion.reset()

    def __call__(self, readings: Readings, command: Any = None) -> dict[str, JointTarget]:
        """One control step. It gives a target for each motor, also for those that only hold.

        Args:
            readings: From the robot's sensors, now.
            command: Such as `(forward, left, turn)` in m/s and rad/s. For a policy with several
                commands, a dict of them by name.

        Raises:
            NotFiniteError: If the output holds NaN or infinity. Call `reset` before going on.
        """
        episode = self._episode
        episode.commands = self._by_name(command)
        # Every term is computed before any is remembered, so that a refused call changes nothing.
        frames = [observation.frame(readings) for observation in self._observations]
        shown = [x for term, new in zip(self._observations, frames) for x in term.push(new)]
        episode.action = self._network(np.concatenate(shown))
        if not math.isfinite(sum(episode.action.tolist())):
            raise NotFiniteError("The policy's output is not finite.")
        for action, columns in self._actions:
            action.take(episode.action[columns], readings)
        episode.steps += 1
        for motion in episode.motions.values():
            motion.advance()
        return self.retarget(readings)

    def retarget(self, readings: Readings) -> dict[str, JointTarget]:
        """The targets of the last control step, for newer readings. The network does not run.

        Raises:
            RobotError: If there has been no control step since the start.
        """
        if not self._episode.steps:
            raise RobotError("Call the policy itself first, and then retarget.")
        targets = dict(self._held)
        for action, _ in self._actions:
            targets.update(action.targets(readings))
        return targets

    def _by_name(self, command: Any) -> dict[str, Any]:
        names = self.command_names
        if isinstance(command, Mapping):
            given = dict(command)
        else:
            given = {} if command is None else {names[0] if names else "": command}
        if given.keys() != set(names):
            raise RobotError(
                f"The policy takes these commands: {', '.join(names) or 'none'}. Give one as a list"
                " of numbers, and several as a dict by name."
            )
        return {name: np.asarray(values, float).ravel().tolist() for name, values in given.items()}

    def _start_targets(self, manifest: Manifest) -> dict[str, JointTarget]:
        default = numbers(manifest.keys["default_joint_pos"], len(manifest.joints))
        pose = dict(zip(manifest.joints, default.tolist()))
        for motion in self._episode.motions.values():
            pose.update(motion.start_pose)
        targets = dict(self._held)
        for action, _ in self._actions:
            for name, stiffness, damping in zip(action.joints, action.stiffness, action.damping):
                if name in pose:
                    targets[name] = JointTarget(pose[name], stiffness, damping)
        return targets

    def _effort_limits(self, manifest: Manifest) -> dict[str, float]:
        limits: dict[str, float] = {}
        if self._held:
            limits.update(zip(self._held, effort_limits(manifest.keys["held"]).tolist()))
        for action, _ in self._actions:
            limits.update(zip(action.joints, action.effort_limit))
        return limits


def _observations(
    manifest: Manifest, episode: Episode, supplied: Mapping[str, Callable[[Readings], Any]]
) -> list[Observation]:
    terms = manifest.keys["observations"]
    known = dict.fromkeys(term[key] for term in terms for key in ("name", "func"))
    for name in supplied.keys() - known.keys():
        raise RobotError(f"The policy reads no term '{name}'. {suggest(name, known)}")
    observations, missing = [], []
    for term in terms:
        own = supplied.get(term["name"]) or supplied.get(term["func"])
        compute = own or built_in_term(term, manifest, episode)
        if compute is None:
            missing.append(term)
        else:
            observations.append(Observation(term, compute))
    if missing:
        listed = " and ".join(f"'{term['name']}' ({term['func']})" for term in missing)
        raise RobotError(
            f"The policy reads {listed}, which cannot be computed here from encoders and an IMU."
            " Train a task that reads only those, such as go2_joystick, or supply each such term in"
            f" a program of your own: Policy(folder, terms={{'{missing[0]['name']}': function}})."
        )
    return observations


def _joint_limits(manifest: Manifest) -> dict[str, tuple[float, float]]:
    if "joint_limits" not in manifest.keys:
        return {}
    low, high = bounds(manifest.keys["joint_limits"], len(manifest.joints))
    return dict(zip(manifest.joints, zip(low.tolist(), high.tolist())))


def _command_names(manifest: Manifest, motions: Mapping[str, Motion]) -> list[str]:
    readers = ("generated_commands", "gait_phase")
    terms = [term for term in manifest.keys["observations"] if term["func"] in readers]
    names = dict.fromkeys(term["params"].get("command_name") for term in terms)
    return [name for name in names if name and name not in motions]
