"""Where a run's parts are placed, and how its processes work together."""
