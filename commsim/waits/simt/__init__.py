"""Waits of SIMT threads."""
