"""Makes a package with a walking task from a robot's model. Nothing here runs in training."""
