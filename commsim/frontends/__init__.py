"""The languages that kernels are written in, other than plain Python."""
