"""Processes, rounds and schedules: what turns cores into a running job."""
