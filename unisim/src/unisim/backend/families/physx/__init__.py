"""What the two backends on PhysX share."""
