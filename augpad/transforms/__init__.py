"""The public steps."""
