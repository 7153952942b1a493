"""Robot models, each with its licence."""
