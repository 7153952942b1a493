"""Terms for legged robots that follow a velocity."""
