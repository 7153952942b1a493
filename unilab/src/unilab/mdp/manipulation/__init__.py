"""Terms for arms that reach and lift."""
