"""The bases that adapters choose from."""
