"""MuJoCo on a CPU thread pool."""
