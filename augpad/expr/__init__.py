"""Arithmetic on sizes and draws, written once as symbols; and the seeds that draws follow."""
