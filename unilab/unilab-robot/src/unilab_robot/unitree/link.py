"""Unitree's low-level protocol over DDS, from the controller's side and from the robot's."""

from __future__ import annotations

import contextlib
import math
import os
import socket
import sys
from typing import Any, NamedTuple, NoReturn

import numpy as np

from unilab_robot import rotations
from unilab_robot.errors import RobotError, suggest
from unilab_robot.unitree.robots import Robot

START, SELECT, A, B = (1 << bit for bit in (2, 3, 8, 9))
"""The bits of the remote's buttons."""

_NEVER_CLOSED: list[Any] = []


def end_process(status: int) -> NoReturn:
    """Ends a process that opened a link, without the SDK's destructors.

    They race with its own threads, and abort the process now and then while messages arrive.
    """
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):  # The reader or the terminal may have gone.
            stream.flush()
    os._exit(status)


class State(NamedTuple):
    """A robot's latest readings, in its order of motors. All are zero until it has spoken."""

    joint_pos: np.ndarray
    joint_vel: np.ndarray
    torque: np.ndarray
    quat: np.ndarray
    ang_vel: np.ndarray
    acceleration: np.ndarray


class Command(NamedTuple):
    """The fields of `JointTarget`, each for all motors."""

    position: np.ndarray
    stiffness: np.ndarray
    damping: np.ndarray
    velocity: np.ndarray
    effort: np.ndarray

    @classmethod
    def damping_alone(cls, count: int, gain: float) -> Command:
        zeros = np.zeros(count)
        return cls(zeros, zeros, zeros + gain, zeros, zeros)

    @property
    def has_gains(self) -> bool:
        return bool(self.stiffness.any() or self.damping.any() or self.effort.any())


class Remote(NamedTuple):
    """The buttons that are down, and the sticks from -1 to 1, positive up and to the right."""

    keys: int = 0
    lx: float = 0.0
    ly: float = 0.0
    rx: float = 0.0


class Link:
    """Opening one sends no command. A read gives the last message, however old that is."""

    def __init__(self, robot: Robot, interface: str) -> None:
        # Given an empty name, DDS would choose an interface by itself.
        names = [name for _, name in socket.if_nameindex()]
        if interface not in names:
            raise RobotError(
                f"This computer has no network interface '{interface}'. {suggest(interface, names)}"
            )
        try:
            import unitree_interface as sdk
        except ImportError as error:
            raise RobotError(
                f"Cannot load Unitree's SDK: {error}. Install unilab-robot with its extra"
                " 'unitree', which needs Linux and Python 3.8 to 3.12."
            ) from None
        self._sdk: Any = sdk  # Its own type stubs are out of date.
        self._count = len(robot.motors)
        kind = getattr(sdk.RobotType, robot.sdk_robot)
        messages = getattr(sdk.MessageType, robot.sdk_messages)
        try:
            self._dds = self._sdk.UnitreeInterface(interface, kind, messages)
        except RuntimeError as error:
            reason = " ".join(str(error).split())
            raise RobotError(
                f"DDS cannot use '{interface}'. Check that it is up and has an address. {reason}"
            ) from None
        _NEVER_CLOSED.append(self._dds)

    def read_state(self) -> State:
        state = self._dds.read_low_state()
        motor, imu = state.motor, state.imu
        parts = motor.q, motor.dq, motor.tau_est, imu.quat, imu.omega, imu.accel
        return State(*map(np.array, parts))

    def read_remote(self) -> Remote:
        remote = self._dds.read_wireless_controller()
        return Remote(remote.keys, remote.lx, remote.ly, remote.rx)

    def read_command(self) -> Command:
        """The last command that any program sent, or zeros."""
        sent = self._dds.read_incoming_command()
        return Command(
            *map(np.array, (sent.q_target, sent.kp, sent.kd, sent.dq_target, sent.tau_ff))
        )

    def send_command(self, command: Command) -> None:
        """A thread of the SDK sends it within 2 ms, so the process must live that long."""
        message = self._sdk.MotorCommand(self._count)
        parts = (part.tolist() for part in command)
        message.q_target, message.kp, message.kd, message.dq_target, message.tau_ff = parts
        self._dds.write_low_command(message)

    def send_state(self, state: State) -> None:
        message = self._sdk.LowState(self._count)
        motor, imu, up = message.motor, message.imu, rotations.matrix(state.quat)[2]
        parts = (part.tolist() for part in state)
        motor.q, motor.dq, motor.tau_est, imu.quat, imu.omega, imu.accel = parts
        roll, pitch = math.atan2(up[1], up[2]), math.atan2(-up[0], math.hypot(up[1], up[2]))
        imu.rpy = [roll, pitch, rotations.heading(state.quat)]
        self._dds.publish_low_state(message)

    def send_remote(self, remote: Remote) -> None:
        message = self._sdk.WirelessController()
        message.keys, message.lx, message.ly, message.rx = remote
        self._dds.publish_wireless_controller(message)
