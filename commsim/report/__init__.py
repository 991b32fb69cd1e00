"""Findings and logs, as people read them."""
