"""The instructions that kernels call, one family a module. `commsim.cce` gathers them."""
