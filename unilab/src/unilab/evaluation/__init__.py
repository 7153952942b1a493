"""Checks a task, scores a policy, and compares engines."""
