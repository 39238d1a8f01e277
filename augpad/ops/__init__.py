"""What a step can ask for. Each op holds its coordinate map, its inverse and its passes."""
