"""What to draw, layouts, targets and `Compose`. Builds plans, and touches no pixels."""
