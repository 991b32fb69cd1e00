"""Findings as data, and every sentence of them."""
