"""The kinds of tile, which get harder by level, and the grid that they are laid out in."""
