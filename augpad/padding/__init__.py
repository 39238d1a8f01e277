"""The N-D pad functions."""
