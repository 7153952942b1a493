"""Comparisons of values for `mjlab_parity.py`."""
