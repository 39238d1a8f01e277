"""Tiled prediction and the preview."""
