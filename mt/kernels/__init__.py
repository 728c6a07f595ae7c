"""Numba kernels for the CPU. They release the GIL, and the tests hold each against the plain torch operation."""
