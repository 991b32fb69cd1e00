"""Questions to a saved run's window log."""
