"""`python -m unilab_robot`."""

from unilab_robot.cli import command

command()
