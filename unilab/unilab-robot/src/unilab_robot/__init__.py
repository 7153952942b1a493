"""Runs a policy that UniLab exported on a robot. None of it has run on hardware."""

from unilab_robot.errors import NotFiniteError, RobotError
from unilab_robot.policy import Policy
from unilab_robot.signals import JointTarget, Readings

__version__ = "0.1.0+core"

__all__ = ["JointTarget", "NotFiniteError", "Policy", "Readings", "RobotError"]
