"""A run's config, folder and checkpoints."""
