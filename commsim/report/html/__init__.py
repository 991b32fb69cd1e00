"""Findings and logs as HTML. Pages hold no script, and templates escape whatever they are given."""
