"""The Genesis adapter. Nothing here imports the engine before `materialize()`."""
