"""The `isaacsim` backend. Not run."""
