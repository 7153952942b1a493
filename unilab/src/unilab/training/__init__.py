"""The training loop, with its algorithms and the collection of samples."""
