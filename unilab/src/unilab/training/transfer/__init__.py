"""What a new run takes from another: weights to start from, or a teacher."""
