"""Addresses, footprints and the memory that all ranks share. Knows nothing of cores."""
