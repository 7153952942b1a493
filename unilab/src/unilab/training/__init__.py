"""Runs: their configuration, placement, folder, learner, evaluation and export."""
