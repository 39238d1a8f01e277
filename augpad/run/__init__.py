"""Programs of ops, their caches and plans, and the pipelines that run them."""
