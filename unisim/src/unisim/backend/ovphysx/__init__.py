"""The `ovphysx` backend."""
