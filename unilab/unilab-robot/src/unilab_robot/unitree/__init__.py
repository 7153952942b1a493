"""Drives a Unitree Go2 or G1. It has been tested against a simulated robot alone."""
