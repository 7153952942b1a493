"""The `isaacgym` backend. Not run."""
