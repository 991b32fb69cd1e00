"""The state of a block of SIMT threads."""
