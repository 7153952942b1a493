"""Many runs at once: sweeps that train them, and comparisons of what they learned."""

SWEEP_NOTE = "sweep_command.txt"
"""The file that holds a sweep's command, for people to read. It also marks the sweep's folder."""
