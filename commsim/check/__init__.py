"""The checks: monitors that watch a core while it runs, and pure functions of the log."""
