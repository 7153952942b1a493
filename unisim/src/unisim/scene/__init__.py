"""Scene declarations, and their composition into one MuJoCo model."""
