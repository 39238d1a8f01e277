"""Runs a model over an image that is too large for it, tile by tile."""
