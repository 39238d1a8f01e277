"""Steps that are not augpad's own: other libraries', and any callable."""
