"""What `commsim check` runs: the operators under a path, their families, and the shapes of the sweep."""
