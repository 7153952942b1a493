"""What a run records beside its checkpoints: curves, videos and the state of its code."""
