"""Runs an engine in another interpreter, with its state in shared memory."""
