"""Shows a policy in a browser, or films it."""
