"""Runs routes on NVIDIA GPUs, in kernels that are compiled from csrc/cuda when first needed."""
