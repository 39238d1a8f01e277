"""The public steps: declared arguments, and a description in terms of ops."""
