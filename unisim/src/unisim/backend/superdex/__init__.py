"""The `superdex` backend. Importing `adapter` does not load the engine."""
