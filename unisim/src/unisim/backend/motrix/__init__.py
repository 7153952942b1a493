"""The `motrix` backend, on MotrixSim."""
