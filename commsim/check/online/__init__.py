"""Monitors: checks that watch one core while it runs. `machine/monitor.py` has the hooks."""
