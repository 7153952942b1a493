"""The backend contract, and the adapters that implement it."""
