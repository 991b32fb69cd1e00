"""Edits of the job's sources, each tried in a replay before it is offered."""
