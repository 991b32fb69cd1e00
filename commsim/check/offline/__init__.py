"""Checks that are pure functions of the log. They find facts, and `diagnostics` has the words. See `analysis`."""
