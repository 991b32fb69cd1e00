"""Findings and the window log."""
