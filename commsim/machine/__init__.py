"""One AI Core: its pipes, memories and units. Knows nothing of processes."""
