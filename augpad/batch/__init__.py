"""A call as fields with roles and layouts. Only this folder walks a user's containers."""
