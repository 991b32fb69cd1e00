"""All that decides which loads are waits, and who spins, sleeps and wakes. Start with `rule`."""
