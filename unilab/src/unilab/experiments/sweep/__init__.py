"""Trains a run for each combination of values, on this machine or on Slurm."""
