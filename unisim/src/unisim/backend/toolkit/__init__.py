"""What an adapter may borrow."""
