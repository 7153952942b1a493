"""Terms for following a motion clip."""
