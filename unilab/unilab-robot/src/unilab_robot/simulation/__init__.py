"""A Go2 or a G1 in MuJoCo: as a robot to drive, and as a model to compare a log with."""
