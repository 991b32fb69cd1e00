"""Races in which a SIMT thread takes part. See `threads`."""
