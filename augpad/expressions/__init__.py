"""Arithmetic on sizes and draws, written once as symbols and evaluated for each sample."""
