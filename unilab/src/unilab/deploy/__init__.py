"""Exports a policy for a robot."""
