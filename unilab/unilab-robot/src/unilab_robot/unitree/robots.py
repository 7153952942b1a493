"""The robots that speak Unitree's protocol, and which policies are for them."""

from __future__ import annotations

from dataclasses import dataclass, field

from unilab_robot.errors import RobotError
from unilab_robot.policy import Policy

_RANGE_TOLERANCE = 0.03


@dataclass(frozen=True)
class Robot:
    name: str
    motors: tuple[str, ...]
    """Joint names, in the order of the protocol's messages."""
    sdk_robot: str
    sdk_messages: str
    needs_gantry: bool = False
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By the end of a joint's name. They tell it from robots whose joints have the same names."""


_LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
_ARM = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow")
_ARM_AND_WRIST = (*_ARM, "wrist_roll", "wrist_pitch", "wrist_yaw")

GO2 = Robot(
    name="Go2",
    motors=tuple(
        f"{leg}_{part}_joint"
        for leg in ("FR", "FL", "RR", "RL")
        for part in ("hip", "thigh", "calf")
    ),
    sdk_robot="GO2",
    sdk_messages="GO2",
    ranges={"hip_joint": (-1.0472, 1.0472), "calf_joint": (-2.7227, -0.8378)},
)
G1 = Robot(
    name="G1",
    motors=(
        *(f"{side}_{part}_joint" for side in ("left", "right") for part in _LEG),
        *(f"waist_{axis}_joint" for axis in ("yaw", "roll", "pitch")),
        *(f"{side}_{part}_joint" for side in ("left", "right") for part in _ARM_AND_WRIST),
    ),
    sdk_robot="G1",
    sdk_messages="HG",
    needs_gantry=True,
)


def robot_for(policy: Policy) -> Robot:
    """The robot that a policy was trained for. It raises unless the controller can drive that."""
    if not policy.joint_limits:
        raise RobotError(
            "This export is from an older release, and lacks the joint limits that the controller"
            " checks. Export the run again."
        )
    robot = _identify(policy)
    for action in policy.manifest["actions"]:
        if not action["type"].startswith("joint_position"):
            raise RobotError(
                f"The action '{action['name']}' is a {action['type']}, and the controller sends"
                " joint positions alone. Train with JointPositionActionCfg."
            )
    for name in robot.motors:
        target = policy.start_targets.get(name)
        if target is None or target.stiffness <= 0 or target.damping < 0:
            raise RobotError(
                f"The policy has no position servo for '{name}', so that motor would go limp. Give"
                " the joint an actuator in the task, and train again."
            )
    names = policy.command_names
    if len(names) > 1 or any(name not in policy.command_ranges for name in names):
        raise RobotError(
            f"The policy takes the commands {', '.join(names)}, and the remote gives only one"
            " velocity command. Run it with Policy, in a program of your own."
        )
    return robot


def _identify(policy: Policy) -> Robot:
    joints = set(policy.joint_limits)
    robot = max((GO2, G1), key=lambda robot: len(joints & set(robot.motors)))
    refusal = "The policy is not for a Go2, or for a G1 with 29 joints"
    way_out = "Train go2_joystick or g1_joystick, or drive your robot with Policy"
    for name in sorted(joints - set(robot.motors)):
        raise RobotError(f"{refusal}: it has a joint '{name}'. {way_out}.")
    for name in sorted(set(robot.motors) - joints):
        raise RobotError(f"{refusal}: it lacks {robot.name}'s joint '{name}'. {way_out}.")
    for name, (low, high) in policy.joint_limits.items():
        for ending, real in robot.ranges.items():
            differs = max(abs(low - real[0]), abs(high - real[1])) > _RANGE_TOLERANCE
            if name.endswith(ending) and differs:
                raise RobotError(
                    f"{refusal}: its '{name}' moves from {low:.2f} to {high:.2f} rad, and"
                    f" {robot.name}'s from {real[0]:.2f} to {real[1]:.2f}. {way_out}."
                )
    return robot
