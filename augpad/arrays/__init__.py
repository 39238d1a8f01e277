"""One back end for each array library; PIL images and lazy arrays; threads and the kernels."""
