"""Small helpers that know nothing of images: caches, limits, imports and warnings."""
