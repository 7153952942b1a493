"""The adapter for Drake."""
