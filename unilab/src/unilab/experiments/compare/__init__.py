"""Compares runs: what differs in their configs and their scores, with the spread over seeds."""
